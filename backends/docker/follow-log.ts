import { createInterface } from 'node:readline';
import { stripVTControlCharacters } from 'node:util';
import type Docker from 'dockerode';
import { WorkspaceError } from '../../protocol/errors.js';
import type { Step } from '../backend.js';
import { isRefusal, type Engine } from './engine.js';

/** Long, since pip says nothing while it compiles a package. */
const SILENCE_MS = 10 * 60_000;
const SHOWN_LINES = 20;
const LINE_CHARS = 300;

interface LogEvent {
  stream?: string;
  id?: string;
  status?: string;
  progressDetail?: { current?: number; total?: number };
  errorDetail?: { message?: string };
}

/**
 * Runs a pull or a build, and reports its log as progress.
 * @throws `backend_failed`, with `failure` and the log's end, if the engine says that it failed.
 */
export async function followLog(
  engine: Engine,
  step: Step,
  failure: string,
  start: (docker: Docker, abortSignal: AbortSignal) => Promise<NodeJS.ReadableStream>,
): Promise<void> {
  const log: string[] = [];
  const failed = (reason: string) =>
    new WorkspaceError('backend_failed', [failure, ...log, reason.slice(-1000)].join('\n'));

  const follow = async (docker: Docker, abortSignal: AbortSignal, heard: () => void) => {
    const lines = createInterface({ input: await start(docker, abortSignal) });
    // Leaving the loop early aborts the request, and by then nothing else hears of that.
    lines.on('error', () => undefined);
    for await (const json of lines) {
      heard();
      if (!json) continue;
      const event = JSON.parse(json) as LogEvent;
      // By now the status is 200, whatever happens.
      if (event.errorDetail) throw failed(event.errorDetail.message ?? json);
      for (const line of linesOf(event)) {
        step.progress(line);
        if (event.progressDetail?.total) continue;
        if (log.push(line) > SHOWN_LINES) log.shift();
      }
    }
  };
  await engine.call(step.signal, follow, SILENCE_MS).catch((error: unknown) => {
    throw isRefusal(error, 404, 500) ? failed(error.reason) : error;
  });
}

function linesOf({ stream, id, status, progressDetail }: LogEvent): string[] {
  const { current = 0, total } = progressDetail ?? {};
  const share = total && `${Math.floor((100 * current) / total)}%`;
  return stripVTControlCharacters(stream ?? [id && `${id}:`, status, share].filter(Boolean).join(' '))
    .split(/[\r\n]+/)
    .map((line) => line.trim().slice(0, LINE_CHARS))
    .filter(Boolean);
}
