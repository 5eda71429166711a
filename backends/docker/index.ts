import type Docker from 'dockerode';
import type { Backend, FoundSandbox, Sandbox, Step } from '../backend.js';
import type { Link } from '../link.js';
import { addUser } from './add-user.js';
import { connect } from './connect.js';
import {
  checkSettings,
  containerOptions,
  ROOT,
  stateVolumeOf,
  type DockerSpec,
} from './container-options.js';
import { Container, stateOf } from './container.js';
import { Engine, unlessMissing } from './engine.js';
import { findHostWorkdir, makeHostWorkdir, userFor } from './host-workdir.js';
import { Images } from './images.js';
import { listSandboxes } from './list.js';

type DockerSandbox = Sandbox<DockerSpec>;

/** @param options.dockerHost `unix://PATH` or `tcp://HOST:PORT`, in place of DOCKER_HOST. */
export function createDockerBackend(options: { dockerHost?: string } = {}): Backend<DockerSpec> {
  return new DockerBackend(new Engine(options.dockerHost));
}

/** One container a sandbox. The engine lets only one have a name, which is what makes `open` safe to repeat. */
class DockerBackend implements Backend<DockerSpec> {
  readonly hostBound = true;
  readonly pinnedFields = ['hostWorkdir'];
  private readonly images: Images;

  constructor(private readonly engine: Engine) {
    this.images = new Images(engine);
  }

  keepsFiles(spec: DockerSpec): boolean {
    return spec.hostWorkdir !== undefined;
  }

  async open(sandbox: DockerSandbox, step: Step, { expectFiles }: { expectFiles: boolean }): Promise<void> {
    const container = new Container(this.engine, sandbox.name, step.signal);
    let found = await container.inspect();
    if (!found || stateOf(found) === 'gone') {
      if (found) await container.remove();
      found = await this.create(container, sandbox, step, expectFiles);
    }
    checkSettings(found, sandbox);
    await wake(container, found, sandbox.spec);
    await addUser(this.engine, found, step.signal);
  }

  async resume(sandbox: DockerSandbox, step: Step): Promise<void> {
    const container = new Container(this.engine, sandbox.name, step.signal);
    await wake(container, await container.inspect(), sandbox.spec);
  }

  async pause(sandbox: DockerSandbox, step: Step, { deep }: { deep: boolean }): Promise<void> {
    const container = new Container(this.engine, sandbox.name, step.signal);
    await container.change(
      await container.state(),
      deep ? { running: 'stop', frozen: 'stop' } : { running: 'pause' },
    );
  }

  close(sandbox: DockerSandbox, step: Step): Promise<void> {
    return new Container(this.engine, sandbox.name, step.signal).remove();
  }

  async destroy(sandbox: DockerSandbox, step: Step): Promise<void> {
    await this.close(sandbox, step);
    await this.engine
      .call(step.signal, (docker, abortSignal) =>
        docker.getVolume(stateVolumeOf(sandbox)).remove({ abortSignal }),
      )
      .catch(unlessMissing);
  }

  connect(sandbox: DockerSandbox, signal: AbortSignal): Promise<Link> {
    return connect(new Container(this.engine, sandbox.name, signal));
  }

  list(deployment: string, signal: AbortSignal): Promise<FoundSandbox[]> {
    return listSandboxes(this.engine, deployment, signal);
  }

  private async create(
    container: Container,
    sandbox: DockerSandbox,
    step: Step,
    expectFiles: boolean,
  ): Promise<Docker.ContainerInspectInfo> {
    const { hostWorkdir } = sandbox.spec;
    if (hostWorkdir === undefined && expectFiles) throw container.lost();
    if (hostWorkdir !== undefined && !expectFiles) await makeHostWorkdir(hostWorkdir);

    const facts = await this.engine.facts(step.signal);
    const user = hostWorkdir === undefined ? ROOT : await userFor(hostWorkdir, facts);
    const image = await this.images.prepare(sandbox.spec, step);
    return container.create(containerOptions(sandbox, { image, user, engineCpus: facts.cpus }));
  }
}

async function wake(
  container: Container,
  found: Docker.ContainerInspectInfo | undefined,
  { hostWorkdir }: DockerSpec,
): Promise<void> {
  if (hostWorkdir !== undefined) await findHostWorkdir(hostWorkdir);
  const state = await container.change(stateOf(found), { stopped: 'start', frozen: 'unpause' });
  if (state === 'gone') throw container.lost();
}
