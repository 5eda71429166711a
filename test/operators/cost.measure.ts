// Prints what one call costs. CPU time comes from /proc, so it needs Linux, and holds on a busy machine.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { startDevServer } from '../../workers/dev-server.js';
import { Rig, sh } from '../support/rig.js';

const CALLS = 100;
const TICK_MS = 10;

function cpuMs(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return (Number(fields[11]) + Number(fields[12])) * TICK_MS;
}

test('the cost of a call', async () => {
  const directory = mkdtempSync(path.join(tmpdir(), 'dws-temporal-'));
  const server = await startDevServer({ directory });
  const rig = new Rig();
  try {
    await rig.start({ address: server.address, worker: { backends: ['local'] } });
    const rows = {};
    for (const [name, count, call] of [
      ['Read', CALLS, (ws) => ws.callTool('Read', { file_path: 'f' })],
      ['Bash sleep 0.8', CALLS / 10, (ws) => sh(ws, 'sleep 0.8')],
    ]) {
      const ws = await rig.open({ backend: { type: 'local' }, limits: { historyEvents: 10_000 } });
      await ws.callTool('Write', { file_path: 'f', content: 'x' });
      for (let n = 0; n < count / 4; n++) await call(ws);
      const totals = async () => {
        const { historyLength: events, historySize: bytes } = await rig.handleOf(ws).describe();
        return { events, bytes, serverMs: cpuMs(server.pid), workerMs: cpuMs(rig.workers[0].pid) };
      };
      const before = await totals();
      for (let n = 0; n < count; n++) await call(ws);
      const after = Object.entries(await totals());
      rows[name] = Object.fromEntries(after.map(([key, total]) => [key, (total - before[key]) / count]));
      expect(rows[name].events).toBeGreaterThan(0);
    }
    console.table(rows);
  } finally {
    await rig.stop().finally(() => server.stop());
    rmSync(directory, { recursive: true });
  }
});
