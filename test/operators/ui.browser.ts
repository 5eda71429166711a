// An operator's tasks in Temporal UI. With DWS_SCREENSHOTS set to a directory, it saves what the docs show there.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { chromium } from 'playwright-core';
import { freePort, startDevServer } from '../../workers/dev-server.js';
import { awaitFile, bash, Rig } from '../support/rig.js';
import { until } from '../support/until.js';

const directory = mkdtempSync(path.join(tmpdir(), 'dws-temporal-'));
const rig = new Rig();
let server, browser, page, workflows, ws;

beforeAll(async () => {
  const uiPort = await freePort();
  server = await startDevServer({ directory, uiPort });
  const origin = `http://127.0.0.1:${uiPort}`;
  workflows = `${origin}/namespaces/default/workflows`;
  mkdirSync(rig.home);
  writeFileSync(path.join(rig.home, 'host-id'), 'build-7\n');
  await rig.start({ address: server.address, worker: { backends: ['local'] } });
  browser = await chromium.launch({
    executablePath: process.env.DWS_TEST_CHROMIUM ?? execFileSync('which', ['chromium']).toString().trim(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
    ],
  });
  page = await browser.newPage({ viewport: { width: 1400, height: 1100 } });
  await page.route(
    (url) => url.origin !== origin,
    (route) => route.abort(),
  );
  ws = await rig.workspaces.initialize('session-42', {
    backend: { type: 'local' },
    labels: { team: 'search' },
    permissions: { mode: 'bypass', rules: [{ tool: 'Bash', pattern: 'echo deploy:*', behavior: 'ask' }] },
  });
});
afterAll(async () => {
  await browser?.close();
  await ws?.destroy();
  await rig.stop().finally(() => server.stop());
  rmSync(directory, { recursive: true });
});

const visit = (tab) => page.goto(`${workflows}/${encodeURIComponent(`workspace:${ws.id}`)}/${runId}/${tab}`);
let runId;
beforeEach(async () => ({ runId } = await rig.handleOf(ws).describe()));

async function screenshot(name) {
  if (process.env.DWS_SCREENSHOTS)
    await page.screenshot({ path: path.join(process.env.DWS_SCREENSHOTS, `${name}.png`) });
}

/** Loads the page anew: UI 2.49 throws, and leaves the dialog open, when one page sends two signals in quick succession. */
async function signal(name, payload = undefined) {
  await visit('user-metadata');
  await page.getByRole('button', { name: 'More Actions' }).click();
  await page.getByRole('menuitem', { name: 'Send a Signal' }).click();
  const dialog = page.locator('dialog[open]');
  await dialog.locator('button:has(#signal-select)').click();
  await page.getByRole('option', { name: new RegExp(`^\\s*${name}\\b`) }).click();
  if (payload !== undefined) await dialog.locator('.cm-content').fill(JSON.stringify(payload));
  await dialog.getByRole('button', { name: 'Submit' }).click();
  await dialog.waitFor({ state: 'hidden' });
}

test('the list filters by state and label, and resume wakes a paused workspace and reopens a closed one', async () => {
  const other = await rig.open();
  await ws.pause();
  const query = "dwsState='paused' AND dwsLabels='team=search'";
  await until(async () => (await rig.temporal.workflow.count(query)).count === 1);
  await page.goto(`${workflows}?query=${encodeURIComponent(query)}`);
  await page.getByRole('link', { name: ws.id }).first().waitFor();
  expect(await page.getByRole('link', { name: other.id }).count()).toBe(0);

  await signal('resume');
  await until(async () => (await ws.status()).state === 'ready');
  await ws.close();
  await signal('resume');
  await until(async () => (await ws.status()).state === 'ready');
});

test('the details show what runs and what waits, and signals cancel the one and approve the other', async () => {
  const running = bash(ws, awaitFile('tests-passed'), { callId: 'call_1' });
  const waiting = bash(ws, 'echo deploy "<b>now</b>"', { callId: 'call_2' });
  await until(async () => (await rig.temporal.workflow.count('dwsApprovals > 0')).count === 1);
  await visit('user-metadata');
  await until(async () => {
    const texts = await Promise.all(page.frames().map((frame) => frame.locator('body').innerText()));
    return /call_2.*echo deploy "<b>now<\/b>"[^]*Running[^]*call_1/.test(texts.join('\n'));
  }, 30_000).finally(() => screenshot('details'));

  await signal('cancelCall', 'call_1');
  expect(await running).toMatchObject({ state: 'interrupted', metadata: { reason: 'cancelled' } });
  await signal('approve', 'call_2');
  expect((await waiting).text).toBe('deploy <b>now</b>\n');
});
