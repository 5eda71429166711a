import { createHash } from 'node:crypto';
import type Docker from 'dockerode';
import type { Step } from '../backend.js';
import { readBaseContents } from './base-contents.js';
import { staticRipgrep } from '../static-ripgrep.js';
import { buildContext } from './build-context.js';
import type { DockerSpec } from './container-options.js';
import { dockerfileFor, RECIPE_VERSION } from './dockerfile.js';
import { unlessMissing, type Engine } from './engine.js';
import { followLog } from './follow-log.js';
import { SharedJobs } from './shared-jobs.js';

const REPOSITORY = 'dws-workspace';

/** Finds or makes the image that a spec needs. */
export class Images {
  private readonly pulls = new SharedJobs<Docker.ImageInspectInfo>();
  private readonly builds = new SharedJobs<void>();

  constructor(private readonly engine: Engine) {}

  /** Gives the image's name. */
  async prepare(spec: DockerSpec, step: Step): Promise<string> {
    const base = await this.pulls.run(spec.baseImage, step, (job) => this.findOrPull(spec.baseImage, job));
    const tag = createHash('sha256')
      .update(JSON.stringify([RECIPE_VERSION, base.Id, spec.nodeVersion, spec.extraPip]))
      .digest('hex')
      .slice(0, 24);
    const name = `${REPOSITORY}:${tag}`;
    await this.builds.run(name, step, async (job) => {
      if (!(await this.inspect(name, job.signal).catch(unlessMissing))) await this.make(tag, base, spec, job);
    });
    return name;
  }

  private inspect(name: string, signal: AbortSignal): Promise<Docker.ImageInspectInfo> {
    return this.engine.get(signal, `/images/${name}/json`);
  }

  private async findOrPull(name: string, step: Step): Promise<Docker.ImageInspectInfo> {
    const found = await this.inspect(name, step.signal).catch(unlessMissing);
    if (found) return found;

    step.progress(`Pulling ${name}`);
    // A name without a tag would pull every tag.
    const fromImage = /[:@][^/]*$/.test(name) ? name : `${name}:latest`;
    await followLog(
      this.engine,
      step,
      `The image ${name} could not be pulled. Check backend.baseImage. If its registry needs a login, run "docker pull ${name}" first.`,
      (docker, abortSignal) => docker.createImage({ fromImage, abortSignal }),
    );
    return this.inspect(name, step.signal);
  }

  private async make(
    tag: string,
    image: Docker.ImageInspectInfo,
    spec: DockerSpec,
    step: Step,
  ): Promise<void> {
    step.progress(`Checking what ${spec.baseImage} has`);
    const base = await readBaseContents(this.engine, { name: spec.baseImage, id: image.Id }, step.signal);
    const ripgrep = base.ripgrep ? undefined : await staticRipgrep(image.Architecture);
    const dockerfile = dockerfileFor({
      baseId: image.Id,
      base,
      spec,
      ripgrepInContext: ripgrep !== undefined,
    });

    if (dockerfile === undefined) {
      // The tag tells every later worker that this base needs nothing, so none has to look again.
      await this.engine.call(step.signal, (docker, abortSignal) =>
        docker.getImage(image.Id).tag({ repo: REPOSITORY, tag, abortSignal }),
      );
      return;
    }
    await followLog(
      this.engine,
      step,
      `An image could not be built on ${spec.baseImage}. Check backend.baseImage, extraPip and nodeVersion. The log ends:`,
      (docker, abortSignal) =>
        docker.buildImage(buildContext(dockerfile, ripgrep), {
          t: `${REPOSITORY}:${tag}`,
          forcerm: true,
          abortSignal,
        }),
    );
  }
}
