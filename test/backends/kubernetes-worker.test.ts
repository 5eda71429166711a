import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { pipeline } from 'node:stream';
import { parse } from 'yaml';
import { clusterWorker, create, describeCluster, kubectl, podBackend } from '../support/kubernetes.js';
import { sh, useRig } from '../support/rig.js';

const repository = path.join(__dirname, '../..');

describeCluster('the worker of deploy/kubernetes', () => {
  const rig = useRig(clusterWorker());
  const inDws = ['--namespace', 'dws'];
  const server = net.createServer((client) => {
    const { hostname, port } = new URL(`tcp://${rig.address}`);
    pipeline(client, net.connect(Number(port), hostname), client, () => undefined);
  });
  afterAll(() => server.close());

  /** The shipped Deployment, with this package mounted in place of an image, and this rig's addresses. */
  async function deployment() {
    const api = new URL(
      await kubectl(['config', 'view', '--output', 'jsonpath={.clusters[0].cluster.server}']),
    );
    // A Pod cannot reach Temporal on the node's loopback.
    await once(server.listen(0, api.hostname), 'listening');

    const manifest = parse(readFileSync(path.join(repository, 'deploy/kubernetes/worker.yaml'), 'utf8'));
    const pod = manifest.spec.template.spec;
    const [worker] = pod.containers;
    const tools = { name: 'tools', mountPath: '/tools' };
    const install = 'cp /usr/local/bin/node /tools && ln -s /package/dist/cli/main.js /tools/dws';
    pod.volumes.push({ name: 'package', hostPath: { path: repository } }, { name: 'tools', emptyDir: {} });
    pod.initContainers = [
      { name: 'install', image: 'node:22-slim', command: ['sh', '-c', install], volumeMounts: [tools] },
    ];
    worker.volumeMounts.push({ name: 'package', mountPath: '/package', readOnly: true }, tools);
    const env = {
      ...Object.fromEntries(worker.env.map(({ name, value }) => [name, value])),
      PATH: '/tools:/usr/bin',
      TEMPORAL_ADDRESS: `${api.hostname}:${server.address().port}`,
      DWS_TASK_QUEUE: rig.taskQueue,
      DWS_STORAGE: '/var/lib/dws/blobs',
      // The test cluster routes no Services.
      KUBERNETES_SERVICE_HOST: api.hostname,
      KUBERNETES_SERVICE_PORT: api.port,
    };
    worker.env = Object.entries(env).map(([name, value]) => ({ name, value }));
    worker.image = podBackend().image;
    return manifest;
  }

  test("takes over a workspace with its Pod's own token", async () => {
    const ws = await rig.open({ backend: podBackend() });
    await sh(ws, 'echo kept > note');
    await ws.pause();
    await rig.workers[0].kill();

    await create(await deployment(), ...inDws);
    try {
      await kubectl(['rollout', 'status', 'deployment/dws-worker', '--timeout', '60s', ...inDws]);
      expect(await sh(ws, 'cat note')).toBe('kept\n');
      await ws.destroy();
    } finally {
      await kubectl(['delete', 'deployment/dws-worker', '--cascade=foreground', ...inDws]);
    }
  });
});
