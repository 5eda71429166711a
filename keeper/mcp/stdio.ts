import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { deserializeMessage, serializeMessage } from '@modelcontextprotocol/sdk/shared/stdio.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import { formatBytes, limits } from '../../protocol/limits.js';
import { killCall } from '../commands/processes.js';
import { CALL_VARIABLE, SUPERVISOR_NAME } from '../commands/supervisor.js';
import { within } from '../waiting.js';

interface Program {
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  /** Its processes carry this as a command's carry their call's folder, and are found and killed by it. */
  mark: string;
}

interface Events {
  stderr(text: string): void;
  lost(why: string): void;
}

/**
 * The shell stays, with the mark among its arguments, so that a server that clears its environment is still found.
 * When memory runs out, the kernel is to kill the server, and not the keeper.
 */
const SCRIPT = 'shift; (echo 500 2>/dev/null >/proc/self/oom_score_adj; exec "$@"); exit $?';

/** For a server to exit by itself at the end of its input. */
const EXIT_MS = 300;
/** For the last output of a server that has exited. The pipes stay open for as long as a child of it holds them. */
const DRAIN_MS = 100;
const NEWLINE = 0x0a;

/** The SDK's own transport cannot give a server its own session, kills only one process, and copies large messages. */
export class StdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;

  private child?: ChildProcessWithoutNullStreams;
  private exited: Promise<unknown> = Promise.resolve();
  private closing?: Promise<void>;
  private line: Buffer[] = [];
  private lineBytes = 0;

  constructor(
    private readonly program: Program,
    private readonly events: Events,
  ) {}

  async start(): Promise<void> {
    const { command, args, cwd, env, mark } = this.program;
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory())
      throw new Error(`Its cwd ${cwd} is not a directory.`);
    const child = spawn('/bin/sh', ['-c', SCRIPT, SUPERVISOR_NAME, mark, command, ...args], {
      cwd,
      env: { ...process.env, PWD: cwd, ...env, [CALL_VARIABLE]: mark },
      detached: true,
    });
    await once(child, 'spawn');
    this.child = child;
    // The exit says more than the broken pipe does.
    child.stdin.on('error', () => undefined);
    child.stdout.on('data', (chunk: Buffer) => this.receive(chunk));
    child.stderr.setEncoding('utf8').on('data', (text: string) => this.events.stderr(text));

    const drained = once(child, 'close');
    this.exited = once(child, 'exit').then(async () => {
      await within(DRAIN_MS, drained);
      this.events.lost(describeExit(child, command));
    });
  }

  send(message: JSONRPCMessage): Promise<void> {
    this.child?.stdin.write(serializeMessage(message));
    return Promise.resolve();
  }

  /** Resolves once the server and all that it started are gone. */
  close(): Promise<void> {
    return (this.closing ??= this.end());
  }

  private async end(): Promise<void> {
    this.child?.stdin.end();
    await within(EXIT_MS, this.exited);
    await killCall(this.program.mark);
    for (const stream of this.child?.stdio ?? []) stream?.destroy();
    this.onclose?.();
  }

  private receive(chunk: Buffer): void {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      const line = Buffer.concat([...this.line, chunk.subarray(start, end)]).toString();
      [this.line, this.lineBytes] = [[], 0];
      this.deliver(line);
    }
    this.line.push(chunk.subarray(start));
    this.lineBytes += chunk.length - start;
    if (this.lineBytes > limits.valueBytes) {
      this.child?.stdout.destroy();
      this.events.lost(`It sent a message of over ${formatBytes(limits.valueBytes)}.`);
    }
  }

  /** Many servers log to their standard output, on lines of their own or in front of a message. */
  private deliver(line: string): void {
    const start = line.indexOf('{');
    if (start < 0) return;
    try {
      this.onmessage?.(deserializeMessage(line.slice(start)));
    } catch {
      // A log line.
    }
  }
}

function describeExit({ exitCode, signalCode }: ChildProcessWithoutNullStreams, command: string): string {
  if (exitCode === null) return `It was killed by ${signalCode ?? 'a signal'}.`;
  if (exitCode !== 127) return `It exited with code ${exitCode}.`;
  const advice = /\s/.test(command)
    ? 'Give its arguments in args.'
    : 'Install it in the sandbox, or give its path.';
  return `The command "${command}" was not found, or exited with code 127. ${advice}`;
}
