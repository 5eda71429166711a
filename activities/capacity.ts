import { mkdir, readdir, rm, stat, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { WorkspaceError } from '../protocol/errors.js';
import type { HostOptions } from './host.js';

/** A workspace that never opens its sandbox holds its place for this long. */
const CLAIM_MS = 600_000;
const LIST_MS = 3000;

/**
 * Keeps the sandboxes on this host within its capacity. The backends tell which run, and a file in the state directory
 * stands for each that is yet to open. So sibling workers, and the next one, count the same.
 */
export class Capacity {
  private readonly folder: string;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly options: HostOptions) {
    this.folder = path.join(options.home, 'claims');
  }

  /** @throws `no_capacity` if the host is full. */
  async claim(name: string): Promise<void> {
    const { capacity } = this.options;
    if (capacity === undefined) return;
    const claimed = this.turn.then(() => this.tryClaim(name, capacity));
    this.turn = claimed.catch(() => undefined);
    await claimed;
  }

  async unclaim(name: string): Promise<void> {
    if (this.options.capacity !== undefined) await rm(path.join(this.folder, name), { force: true });
  }

  /** It claims before it counts. Two siblings that race for the last place may both give way, but never both take it. */
  private async tryClaim(name: string, capacity: number): Promise<void> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await writeFile(path.join(this.folder, name), '');
    // In this order, a sandbox that opens meanwhile is seen at least once.
    const claims = await this.claims();
    const running = await this.running();
    if (running.includes(name) || new Set([...claims, ...running]).size <= capacity) return;
    await this.unclaim(name);
    throw new WorkspaceError('no_capacity', `Host ${this.options.id} is full (capacity ${capacity}).`);
  }

  private async claims(): Promise<string[]> {
    const live = [];
    for (const name of await readdir(this.folder)) {
      const file = await stat(path.join(this.folder, name)).catch(() => undefined);
      if (file && Date.now() - file.mtimeMs < CLAIM_MS) live.push(name);
      else if (file) await this.unclaim(name);
    }
    return live;
  }

  /** A backend that is away counts as empty, so that a host without an engine can still take `local` workspaces. */
  private async running(): Promise<string[]> {
    const { backends, deployment } = this.options;
    const lists = Object.values(backends).flatMap((backend) =>
      backend.hostBound ? [backend.list(deployment, AbortSignal.timeout(LIST_MS)).catch(() => [])] : [],
    );
    return (await Promise.all(lists)).flat().flatMap(({ name, running }) => (running ? [name] : []));
  }
}
