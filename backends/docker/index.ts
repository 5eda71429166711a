import path from 'node:path';
import type Docker from 'dockerode';
import type { Backend, FoundSandbox, OpenOptions, Step } from '../backend.js';
import type { Link } from '../link.js';
import { plainStep } from '../step.js';
import { addUser } from './add-user.js';
import { connect } from './connect.js';
import {
  checkSettings,
  labelsOf,
  ROOT,
  stateVolumeOf,
  type DockerSandbox,
  type DockerSpec,
} from './container-options.js';
import { Container, stateOf } from './container.js';
import { createContainer } from './create.js';
import { isRefusal, unlessMissing, type Engine } from './engine.js';
import { Engines } from './engines.js';
import { findHostWorkdir, makeHostWorkdir, userFor } from './host-workdir.js';
import { Images } from './images.js';
import { listSandboxes } from './list.js';
import type { ContextStore } from './own-images.js';
import { DockerPooling } from './pooling.js';
import { openRelay } from './relay.js';
import { setUpOrRepair } from './repair.js';
import { setUpWorkdir } from './workdir.js';

type Found = Docker.ContainerInspectInfo;

interface DockerOptions {
  /** An address as in DOCKER_HOST, in place of the engine that the `docker` command uses. */
  dockerHost?: string;
  /** Holds the build contexts that clients have packed. */
  storage?: ContextStore;
  /** The worker's state directory. Without it, there are no pools. */
  home?: string;
}

export function createDockerBackend({ dockerHost, storage, home }: DockerOptions = {}): Backend<DockerSpec> {
  const [engines, images] = [new Engines(dockerHost), new Images(storage)];
  const pooling =
    home === undefined ? undefined : new DockerPooling(engines, images, path.join(home, 'pools', 'owners'));
  return new DockerBackend(engines, images, pooling);
}

/**
 * One container a sandbox. The engine lets only one have a name, which is what makes `open` safe to repeat. A container
 * is stopped and removed by its id, so that a late step cannot reach the next one of that name.
 */
class DockerBackend implements Backend<DockerSpec> {
  readonly hostBound = true;
  readonly pinnedFields = ['hostWorkdir'];

  constructor(
    private readonly engines: Engines,
    private readonly images: Images,
    readonly pooling?: DockerPooling,
  ) {}

  keepsFiles(spec: DockerSpec): boolean {
    return spec.hostWorkdir !== undefined;
  }

  async open(sandbox: DockerSandbox, step: Step, { expectFiles, onCreate }: OpenOptions): Promise<void> {
    const { spec } = sandbox;
    const named = await this.containerOf(sandbox, step);
    const earlier = await named.inspect();
    const used = earlier !== undefined && stateOf(earlier) !== 'gone';
    if (earlier && !used) await (await named.confirmed(earlier)).remove();
    const found = used ? earlier : await this.create(named, sandbox, expectFiles);
    checkSettings(found, sandbox);
    if (!used && spec.hostWorkdir === undefined) onCreate?.();

    const container = named.byId(found);
    const { locked } = await wake(container, found, spec);
    const setUp = async () => {
      await addUser(container, found);
      const mayBeDenied = spec.hostWorkdir !== undefined && (await container.engine.facts(step)).selinux;
      if (used || locked || mayBeDenied) await setUpWorkdir(container, spec, !expectFiles);
    };
    await (used
      ? setUpOrRepair({ container, image: found.Image, spec, images: this.images }, setUp)
      : setUp());
  }

  async resume(sandbox: DockerSandbox, step: Step): Promise<void> {
    const { spec } = sandbox;
    const named = await this.containerOf(sandbox, step);
    const found = await named.inspect();
    if (!found) throw named.lost();

    const container = named.byId(found);
    const { locked } = await wake(container, found, spec);
    const setUp = async () => (locked ? setUpWorkdir(container, spec, false) : undefined);
    // Waking from a pause is spared the check. If the link then fails, the next attempt finds the container running.
    if (stateOf(found) !== 'running') return setUp();
    await setUpOrRepair({ container, image: found.Image, spec, images: this.images }, setUp);
  }

  async pause(sandbox: DockerSandbox, step: Step, { deep }: { deep: boolean }): Promise<void> {
    const named = await this.containerOf(sandbox, step);
    const found = await named.inspect();
    if (!found) return;
    const container = await named.confirmed(found);
    await (deep ? container.stop(stateOf(found)) : container.freeze());
  }

  async close(sandbox: DockerSandbox, step: Step): Promise<void> {
    await this.remove(await this.containerOf(sandbox, step));
  }

  async destroy(sandbox: DockerSandbox, step: Step): Promise<void> {
    const named = await this.containerOf(sandbox, step);
    await this.remove(named);

    // A volume has no id, but the engine refuses to remove one that a later container uses.
    const { engine } = named;
    const volume = stateVolumeOf(sandbox);
    if (!(await engine.get(step, `/volumes/${volume}`).catch(unlessMissing))) return;
    await step.confirm?.();
    try {
      await engine.call(step, (docker, abortSignal) => docker.getVolume(volume).remove({ abortSignal }));
    } catch (error) {
      if (!isRefusal(error, 409) || (await named.state()) === 'gone') unlessMissing(error);
    }
  }

  async connect(sandbox: DockerSandbox, signal: AbortSignal): Promise<Link> {
    const warm = this.pooling?.takeLink(sandbox.name);
    return warm ?? connect(await this.containerOf(sandbox, plainStep(signal)), sandbox.spec);
  }

  async openRelay(sandbox: DockerSandbox, signal: AbortSignal) {
    return openRelay(await this.containerOf(sandbox, plainStep(signal)));
  }

  async list(deployment: string, signal: AbortSignal): Promise<FoundSandbox[]> {
    const { current, earlier } = this.engines;
    const step = plainStep(signal);
    const listOn = (engine: Engine) =>
      listSandboxes(engine, deployment, step, async () => (await this.pooling?.adopted(deployment)) ?? []);
    const older = earlier ? await listOn(earlier).catch(() => []) : [];
    const all = [...older, ...(await listOn(current))];
    // The usual socket may lead to the context's engine.
    return [...new Map(all.map((found) => [found.name, found])).values()];
  }

  private async containerOf(sandbox: DockerSandbox, step: Step): Promise<Container> {
    return new Container(await this.engines.holding(sandbox, step), sandbox.name, step);
  }

  private async create(container: Container, sandbox: DockerSandbox, expectFiles: boolean): Promise<Found> {
    const { engine, step } = container;
    const { hostWorkdir } = sandbox.spec;
    if (hostWorkdir === undefined && expectFiles) throw container.lost();
    if (hostWorkdir !== undefined && !expectFiles) await makeHostWorkdir(hostWorkdir);

    const facts = await engine.facts(step);
    const user = hostWorkdir === undefined ? ROOT : await userFor(hostWorkdir, facts);
    const image = await this.images.prepare(engine, sandbox.spec, step);
    await step.confirm?.();
    // Podman drops the labels of a volume that it makes for a mount, and garbage collection needs them.
    if (hostWorkdir !== undefined && facts.podman) {
      const volume = { Name: stateVolumeOf(sandbox), Labels: labelsOf(sandbox) };
      try {
        await engine.call(step, (docker, abortSignal) => docker.createVolume({ ...volume, abortSignal }));
      } catch (error) {
        // Podman takes a repeat, unless a rival makes the volume at that very moment.
        if (!isRefusal(error) || !error.reason.endsWith('volume already exists')) throw error;
      }
    }
    return createContainer(container, sandbox, { image, user, labels: labelsOf(sandbox) });
  }

  private async remove(named: Container): Promise<void> {
    const found = await named.inspect();
    if (found) await (await named.confirmed(found)).remove();
    await this.pooling?.forget(named.name);
  }
}

/** Tells whether the owner of `hostWorkdir` is locked out of it. */
async function wake(
  container: Container,
  found: Found,
  { hostWorkdir }: DockerSpec,
): Promise<{ locked: boolean }> {
  const locked = hostWorkdir !== undefined && (await findHostWorkdir(hostWorkdir)).locked;
  const state = await container.change(stateOf(found), { stopped: 'start', frozen: 'unpause' });
  if (state === 'gone') throw container.lost();
  return { locked };
}
