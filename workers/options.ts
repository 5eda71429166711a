import path from 'node:path';
import type { NativeConnection } from '@temporalio/worker';
import * as z from 'zod';
import { backendTypes } from '../protocol/backend-specs.js';
import { DEFAULT_TASK_QUEUE } from '../protocol/names.js';
import { parse } from '../protocol/parse.js';
import { stateHome } from '../storage/home.js';

const text = z.string().min(1);
const directory = text.transform((given) => path.resolve(given));

const workerOptions = z.strictObject({
  /** A connection of your own, which the worker leaves open. Otherwise Temporal's environment settings apply. */
  connection: z.custom<NativeConnection>((value) => typeof value === 'object' && value !== null).optional(),
  /** Overrides `TEMPORAL_ADDRESS`. */
  address: text.optional(),
  /** Overrides `TEMPORAL_NAMESPACE`. */
  namespace: text.optional(),
  /** Overrides `DWS_TASK_QUEUE`. */
  taskQueue: text.default(() => process.env.DWS_TASK_QUEUE || DEFAULT_TASK_QUEUE),
  /** Overrides `DWS_HOME`. Workers that share it are one host, and take over each other's sandboxes. */
  home: directory.default(stateHome),
  /** Overrides `DWS_STORAGE`. */
  storage: text.optional(),
  /** The default is every backend but `local`, which gives whoever can start a workflow a shell on this host. */
  backends: z
    .array(z.enum(backendTypes))
    .min(1)
    .default(backendTypes.filter((type) => type !== 'local')),
  /** The directories under which a spec may name a path on this host. The default is none. */
  allowDirs: z.array(directory).default([]),
  /** What `{ secret: "NAME" }` may stand for, by name. */
  secrets: z.record(text, z.string()).default({}),
  /**
   * Tells this installation's sandboxes from others' at the same provider. The default is the namespace's id and the
   * task queue. It must never change while there are workspaces.
   */
  deployment: text.optional(),
});

export type WorkerOptions = z.input<typeof workerOptions>;
export type WorkerSettings = z.output<typeof workerOptions>;

export function parseWorkerOptions(options: WorkerOptions): WorkerSettings {
  return parse(workerOptions, options, 'worker options');
}
