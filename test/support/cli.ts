import { spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { until } from './until.js';

export const DWS = path.join(__dirname, '../../dist/cli/main.js');

/** Starts the built `dws`. `input` is all of its standard input. */
export function startDws(args, { env = {}, cwd = undefined, input = '' } = {}) {
  const child = spawn(process.execPath, [DWS, ...args], { cwd, env: { ...process.env, ...env } });
  child.stdin.on('error', () => undefined).end(input);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  }
  let closed = false;
  const ended = once(child, 'close').then(([code]) => {
    closed = true;
    return { code, ...output };
  });
  return {
    child,
    output,
    /** Resolves to `{ code, stdout, stderr }`. */
    ended,
    /** Waits until either stream holds `text`. */
    async printed(text) {
      const all = () => output.stdout + output.stderr;
      await until(() => closed || all().includes(text));
      if (!all().includes(text)) throw new Error(`dws ended without printing "${text}":\n${all()}`);
    },
    kill(signal = 'SIGKILL') {
      child.kill(signal);
      return ended;
    },
  };
}

/** `dws` against a rig: `await dws(['ls'])` gives `{ code, stdout, stderr }`. Options are those of `startDws`. */
export function cliOf(rig) {
  const start = (args, options = {}) => startDws(args, { ...options, env: { ...rig.env, ...options.env } });
  const dws = (args, options) => start(args, options).ended;
  /** Runs a command that must succeed with `--json`, and parses what it prints. */
  async function json(args, options) {
    const { code, stdout, stderr } = await dws([...args, '--json'], options);
    if (code !== 0) throw new Error(`dws ${args.join(' ')} exited with ${code}:\n${stderr}`);
    return JSON.parse(stdout);
  }
  return Object.assign(dws, { start, json });
}
