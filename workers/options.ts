import { isIP } from 'node:net';
import path from 'node:path';
import type { NativeConnection } from '@temporalio/worker';
import * as z from 'zod';
import type { Offloader, Workspace } from '../client/index.js';
import { dataConverter } from '../client/temporal/data-converter.js';
import { backendTypes } from '../protocol/spec/backends.js';
import { isPrivateUrl } from '../protocol/calls/gateway.js';
import { WorkspaceError } from '../protocol/errors.js';
import { DEFAULT_TASK_QUEUE } from '../protocol/names.js';
import { parse } from '../protocol/parse.js';
import { hostPattern } from '../protocol/spec/hosts.js';
import { stateHome } from '../storage/home.js';
import { customBackends } from './custom-backends.js';
import { HOST_ID } from './host-id.js';

const text = z.string().min(1);
/** In a configuration file, a relative one starts from the file's directory. */
export const pathText = text.meta({ format: 'path' });
const directory = pathText.transform((given) => path.resolve(given));

/** A port on loopback, or `IP:port`. It always comes out as the latter. */
export const listenAddress = z.union([z.int(), z.string()]).transform((given, context) => {
  const [, host = 'localhost', port] = /^(?:([^:]+|\[.+\]):)?(\d+)$/.exec(String(given)) ?? [];
  const ip = host === 'localhost' ? '127.0.0.1' : host;
  if (isIP(ip.replace(/^\[|\]$/g, '')) && Number(port) > 0 && Number(port) < 65_536)
    return `${ip}:${Number(port)}`;
  context.addIssue('must be a port, such as 9464, or an IP address and a port, such as 0.0.0.0:9464');
  return z.NEVER;
});

export function splitAddress(address: string): { host: string; port: number } {
  const split = address.lastIndexOf(':');
  return { host: address.slice(0, split).replace(/^\[|\]$/g, ''), port: Number(address.slice(split + 1)) };
}

/** `dws worker` makes a key of its file, a `DWS_*` variable and a flag of each, with the description as help. */
export const workerOptions = z.strictObject({
  /** A connection of your own, which the worker leaves open. Otherwise Temporal's environment settings apply. */
  connection: z.custom<NativeConnection>((value) => typeof value === 'object' && value !== null).optional(),
  /** Overrides `TEMPORAL_ADDRESS`. */
  address: text.optional(),
  /** Overrides `TEMPORAL_NAMESPACE`. */
  namespace: text.optional(),
  /** Overrides `DWS_TASK_QUEUE`. */
  taskQueue: text.default(() => process.env.DWS_TASK_QUEUE || DEFAULT_TASK_QUEUE),
  /** Overrides `DWS_HOME`. Workers that share it are one host, and take over each other's sandboxes. */
  home: directory.default(stateHome).describe("the directory for this host's state"),
  /** The default is made once and kept in `home`. Workers with the same id must reach the same sandboxes. */
  hostId: text
    .regex(HOST_ID, 'must be up to 100 letters, digits, ".", "_" and "-"')
    .optional()
    .describe("this host's id (default: the one in its state directory)"),
  /** Overrides `DWS_STORAGE`. */
  storage: pathText.optional().describe('the directory or s3:// URL for large data'),
  /** Temporal's data converter. Its `payloadCodecs` also encode what goes through storage. Clients need the same. */
  dataConverter: dataConverter.optional(),
  /** Where to serve `/healthz`: a port on loopback, or `IP:port`. The default is nowhere. */
  healthAddress: listenAddress.optional().describe('serve /healthz on this port of loopback, or IP:port'),
  /** Whether to serve a gateway, through which clients run calls and read output without a workflow task. */
  gateway: z.boolean().default(true).describe('serve a gateway, which makes calls faster (default: true)'),
  /** A port on loopback, or `IP:port`. The default is any free port on loopback. */
  gatewayAddress: listenAddress
    .optional()
    .describe('have the gateway listen on this port of loopback, or IP:port'),
  /** Where clients reach this worker's gateway, and no other's. */
  gatewayUrl: z
    .url()
    .refine(isPrivateUrl, 'must be an https:// URL, or an http:// URL on loopback')
    .transform((url) => new URL(url).origin)
    .optional()
    .describe('the URL at which clients reach the gateway'),
  /** Made if it is missing. The default is `gateway-key` in `home`. `DWS_GATEWAY_KEY` takes its place. */
  gatewayKeyFile: pathText.optional().describe('the file with the key that gateways and clients share'),
  gatewayTlsCert: pathText.optional().describe("the gateway's certificate chain, in PEM"),
  gatewayTlsKey: pathText.optional().describe("the gateway's private key, in PEM"),
  /** The URLs that `portUrl` gives, such as `https://*.build-7.example`. The default is a port of loopback for each. */
  portUrlPattern: z
    .string()
    .toLowerCase()
    .regex(
      /^(https:\/\/\*(\.[a-z0-9-]+)+|http:\/\/\*(\.[a-z0-9-]+)*\.localhost)(:\d+)?\/?$/,
      'must be like https://*.preview.example, or http://*.localhost:7235',
    )
    .transform((pattern) => new URL(pattern).origin)
    .optional()
    .describe('give port URLs under this wildcard domain, such as https://*.preview.example'),
  /** Where that domain leads: a port on loopback, or `IP:port`. */
  portUrlAddress: listenAddress.optional().describe('serve that domain on this port of loopback, or IP:port'),
  portUrlTlsCert: pathText.optional().describe("that domain's certificate chain, in PEM"),
  portUrlTlsKey: pathText.optional().describe("that domain's private key, in PEM"),
  /** The default is every backend but `local` and `bubblewrap`, whose commands run on this host as the worker's user. */
  backends: z
    .array(z.enum(backendTypes))
    .default(backendTypes.filter((type) => type !== 'local' && type !== 'bubblewrap'))
    .describe(`any of ${backendTypes.join(',')} (default: all but local and bubblewrap)`),
  /** Backends of your own, by the `name` that a spec of type `custom` gives. */
  customBackends: customBackends.default({}),
  /** The directories under which a spec may name a path on this host. The default is none. */
  allowDirs: z.array(directory).default([]).describe('let workspaces use directories under this one'),
  /** A host that has this many sandboxes open leaves new workspaces to others. The default is no limit. */
  capacity: z
    .int()
    .min(0)
    .optional()
    .describe('leave new workspaces to other hosts once this many sandboxes are open'),
  /** A workflow that is not among them is replayed from its history when it is next used. */
  cachedWorkflows: z.int().min(10).default(250).describe('keep this many workflows in memory (default: 250)'),
  /** What `{ secret: "NAME" }` may stand for, by name. */
  secrets: z.record(text, z.string()).default({}),
  /** A secret that is listed here can be used only in `egress.credentials`, and only for these hosts. */
  secretHosts: z
    .record(text, z.array(hostPattern).min(1))
    .default({})
    .describe('the only hosts that each secret may go to, as JSON'),
  /** The private, loopback and link-local destinations that `egress.allow` may open. The default is none. */
  allowPrivate: z.array(hostPattern).default([]).describe('let egress policies reach this private HOST:PORT'),
  /** Model providers by name, beside those in the environment. A key is only ever sent to the URL beside it. */
  models: z
    .record(
      z.string().regex(/^[\w-]+$/, 'must be letters, digits, "_" and "-"'),
      z.strictObject({
        api: z
          .enum(['openai-compatible', 'openai', 'openai-responses', 'anthropic'])
          .default('openai-compatible'),
        baseUrl: z.url({ protocol: /^https?$/ }),
        apiKeyVariable: text.optional(),
        sendReasoning: z.boolean().optional(),
        stream: z.boolean().optional(),
        maxTools: z.int().positive().optional(),
      }),
    )
    .default({})
    .describe('model providers by name, as JSON'),
  /** It lets whoever can start a task have this worker post to any address, so by default it comes only with `local`. */
  allowModelUrls: z
    .boolean()
    .optional()
    .describe('let tasks name any base URL (default: with the local backend)'),
  /** Where tasks put what no longer fits in their context. The default is their workspace. */
  offloader: z
    .custom<(workspace: Workspace) => Offloader>((value) => typeof value === 'function', 'must be a function')
    .optional(),
  /**
   * Tells this installation's sandboxes from others' at the same provider. The default is the namespace's id and the
   * task queue. It must never change while there are workspaces.
   */
  deployment: text.optional().describe("tells this installation's sandboxes from others'"),
});

export type WorkerOptions = z.input<typeof workerOptions>;
export type WorkerSettings = z.output<typeof workerOptions>;

export function parseWorkerOptions(options: WorkerOptions): WorkerSettings {
  const settings = parse(workerOptions, options, 'worker options');
  const problem = gatewayProblem(settings) ?? portUrlProblem(settings) ?? bindingProblem(settings);
  if (problem) throw new WorkspaceError('invalid_input', `Invalid worker options: ${problem}`);
  return settings;
}

function gatewayProblem({
  gatewayAddress,
  gatewayUrl,
  gatewayTlsCert,
  gatewayTlsKey,
}: WorkerSettings): string | undefined {
  if (!gatewayTlsCert !== !gatewayTlsKey) return 'give both gatewayTlsCert and gatewayTlsKey, or neither.';
  if (gatewayTlsCert && !gatewayUrl?.startsWith('https:'))
    return 'with gatewayTlsCert, give an https:// gatewayUrl.';
  if (gatewayUrl && !gatewayAddress) return 'with gatewayUrl, give the gatewayAddress that it leads to.';
  if (!gatewayUrl && gatewayAddress && !gatewayAddress.startsWith('127.0.0.1:'))
    return 'with that gatewayAddress, give the gatewayUrl at which clients reach it.';
  return undefined;
}

function portUrlProblem(settings: WorkerSettings): string | undefined {
  const { gateway, portUrlPattern, portUrlAddress, portUrlTlsCert, portUrlTlsKey } = settings;
  if (!portUrlPattern !== !portUrlAddress) return 'give both portUrlPattern and portUrlAddress, or neither.';
  if (portUrlPattern && !gateway) return 'portUrlPattern needs the gateway, which is turned off.';
  if (!portUrlTlsCert !== !portUrlTlsKey) return 'give both portUrlTlsCert and portUrlTlsKey, or neither.';
  if (portUrlTlsCert && !portUrlPattern?.startsWith('https:'))
    return 'with portUrlTlsCert, give an https:// portUrlPattern.';
  return undefined;
}

/** A mistyped name would leave the secret that was meant unbound. */
function bindingProblem({ secrets, secretHosts }: WorkerSettings): string | undefined {
  const unknown = Object.keys(secretHosts).find((name) => !Object.hasOwn(secrets, name));
  return unknown && `secretHosts names "${unknown}", which is not among the secrets.`;
}
