import { createHash, randomBytes } from 'node:crypto';
import { appendFileSync, createReadStream, readFileSync } from 'node:fs';
import path from 'node:path';
import {
  adminKubeconfig,
  clusterWorker,
  create,
  describeCluster,
  kubectl,
  objectsOf,
  podBackend,
} from '../support/kubernetes.js';
import { bash, sh, useRig } from '../support/rig.js';
import { until } from '../support/until.js';

const MAKE_WHEEL = `
import zipfile
with zipfile.ZipFile('tea-1.0-py3-none-any.whl', 'w') as wheel:
    wheel.writestr('tea.py', 'def brew(): print("brewed")')
    wheel.writestr('tea-1.0.dist-info/METADATA', 'Metadata-Version: 2.1\\nName: tea\\nVersion: 1.0\\n')
    wheel.writestr('tea-1.0.dist-info/WHEEL', 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n')
    wheel.writestr('tea-1.0.dist-info/entry_points.txt', '[console_scripts]\\nbrew = tea:brew\\n')
    wheel.writestr('tea-1.0.dist-info/RECORD', '')`;

const TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';
const MB = 1_000_000;

const peakBytes = (status) => Number(/VmHWM:\s*(\d+) kB/.exec(status)[1]) * 1024;

describeCluster('a workspace on a cluster', () => {
  const rig = useRig(
    clusterWorker({
      DWS_KUBERNETES_NAMESPACES: 'dws-workspaces, made-on-use',
      DWS_KUBERNETES_KUBECONFIGS: adminKubeconfig,
      DWS_KUBERNETES_SERVICE_ACCOUNTS: 'agent',
    }),
  );
  const open = (options?) => rig.open({ backend: podBackend(options) });
  let ws;
  beforeAll(async () => (ws = await open()));

  test('runs as a user with no privileges and no token, who owns the workdir', async () => {
    expect(
      await sh(ws, `id -u; stat -c '%u %a' .; ls ${TOKEN} 2> /dev/null; git init -q . && git status -s`),
    ).toBe('1000\n1000 755\n');
    expect(await sh(ws, 'cat /proc/self/status')).toMatch(/CapBnd:\s0+\n.*NoNewPrivs:\s1\nSeccomp:\s2\n/s);
  });

  test('a pause deletes the Pod, and keeps the claim, the home and the modes', async () => {
    await sh(ws, 'echo kept > ~/note; touch private; chmod 600 private');
    await ws.pause();
    expect(await objectsOf(ws)).toMatchObject({ claims: [{ status: { phase: 'Bound' } }], pods: [] });
    expect(await sh(ws, 'cat ~/note; stat -c %a private')).toBe('kept\n600\n');
  });

  test('an evicted Pod comes back with its files and its journal, and its call is not run again', async () => {
    const finished = () => bash(ws, 'echo $RANDOM$$ | tee before', { callId: 'before-eviction' });
    const first = await finished();
    let began = false;
    const call = bash(ws, 'echo start | tee -a starts; sleep 600', { onOutput: () => (began = true) });
    await until(() => began);

    const [{ metadata }] = (await objectsOf(ws)).pods;
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: metadata.name } };
    await create(eviction, '--raw', `/api/v1/namespaces/dws-workspaces/pods/${metadata.name}/eviction`);

    expect(await call).toMatchObject({ state: 'interrupted', metadata: { reason: 'sandbox_lost' } });
    expect(await finished()).toEqual(first);
    expect(await sh(ws, 'cat before starts')).toBe(`${first.text}start\n`);
    const { pods } = await objectsOf(ws);
    expect(pods.map((pod) => pod.metadata.uid === metadata.uid)).toEqual([false]);
  });

  test('pkill does not end the Pod, and a Pod that has ended is replaced', async () => {
    const uid = async () => (await objectsOf(ws)).pods[0].metadata.uid;
    const before = await uid();
    await sh(ws, 'pkill -f sleep; pkill node; true');
    expect(await uid()).toBe(before);

    expect((await bash(ws, 'touch last-words; kill 1; sleep 600')).state).toBe('interrupted');
    expect(await sh(ws, 'ls last-words')).toBe('last-words\n');
    expect(await uid()).not.toBe(before);
  });

  test('500 MB go in and come out in bounded memory', async () => {
    const [file, block, expected] = [path.join(rig.newDir(), 'big'), randomBytes(MB), createHash('sha256')];
    for (let n = 0; n < 500; n++) {
      appendFileSync(file, block);
      expected.update(block);
    }
    const workerPeak = () => peakBytes(readFileSync(`/proc/${rig.workers[0].pid}/status`, 'utf8'));
    const before = workerPeak();

    await ws.upload(file, 'big');
    const copy = await ws.download('big', rig.newDir());
    const actual = createHash('sha256');
    for await (const chunk of createReadStream(copy.path)) actual.update(chunk);

    expect(actual.digest('hex')).toBe(expected.digest('hex'));
    expect(workerPeak() - before).toBeLessThan(200 * MB);
    expect(peakBytes(await sh(ws, "cat /proc/$(pgrep -of 'keeper-.*[.]cjs')/status"))).toBeLessThan(250 * MB);
  }, 300_000);

  test('a claim that is deleted while the workspace is closed is reported, and not made again', async () => {
    await ws.close();
    await kubectl(['delete', 'pvc', (await objectsOf(ws)).claims[0].metadata.name]);
    await expect(rig.workspaces.initialize(ws.id)).rejects.toMatchObject({ code: 'sandbox_lost' });
    expect(await objectsOf(ws)).toEqual({ claims: [], pods: [] });
  });

  test('the default image gets Node.js, ripgrep and pip packages, which last', async () => {
    const backend = podBackend({ image: undefined });
    const bare = await rig.open({ backend });
    await bare.writeFile('wheel.py', MAKE_WHEEL);
    expect(await sh(bare, 'python wheel.py; node -p 6*7')).toBe('42\n');
    expect((await bare.callTool('Grep', { pattern: 'zipfile' })).text).toContain('wheel.py');

    await bare.close();
    const extraPip = ['tea @ file:///workspace/tea-1.0-py3-none-any.whl'];
    await rig.workspaces.initialize(bare.id, { backend: { ...backend, extraPip } });
    await sh(bare, 'rm *.whl');
    await bare.pause();
    expect(await sh(bare, 'brew')).toBe('brewed\n');
  });

  test("the spec's settings reach the Pod and the claim, and deletePvcOnClose leaves neither", async () => {
    await create({
      apiVersion: 'node.k8s.io/v1',
      kind: 'RuntimeClass',
      metadata: { name: 'plain' },
      handler: 'runc',
    });
    await kubectl(['create', 'serviceaccount', 'agent']);
    const toleration = { key: 'agents', operator: 'Exists', effect: 'NoSchedule' };
    const nodeSelector = { 'kubernetes.io/os': 'linux' };
    const placed = await open({
      runtimeClass: 'plain',
      serviceAccount: 'agent',
      imagePullSecrets: ['registry'],
      nodeSelector,
      tolerations: [toleration],
      resources: { requests: { cpu: 0.01, memory: '16Mi' }, limits: { memory: '300Mi' } },
      storageClass: 'local',
      storageSize: '2Gi',
      deletePvcOnClose: true,
      env: { TOKEN: { secret: 'TEST_TOKEN' } },
    });
    const objects = await objectsOf(placed);
    expect(objects.pods[0].spec).toMatchObject({
      runtimeClassName: 'plain',
      imagePullSecrets: [{ name: 'registry' }],
      nodeSelector,
      tolerations: expect.arrayContaining([toleration]),
      containers: [{ resources: { requests: { cpu: '10m' }, limits: { memory: '300Mi' } } }],
    });
    expect(objects.claims[0].spec.resources).toEqual({ requests: { storage: '2Gi' } });
    expect(JSON.stringify(objects)).not.toContain('token-marker');
    await sh(placed, `test -s ${TOKEN}`);

    await placed.close();
    expect(await objectsOf(placed)).toEqual({ claims: [], pods: [] });
  });

  test.each([
    [
      'an image that cannot be pulled',
      { image: 'registry.invalid/absent:1' },
      /absent:1 cannot be pulled \((ErrImagePull|ImagePullBackOff)/,
    ],
    [
      'a selector that no node matches',
      { nodeSelector: { pool: 'none' } },
      /cannot be scheduled.*node affinity\/selector/,
    ],
    ['more memory than any node has', { resources: { requests: { memory: '1Pi' } } }, /Insufficient memory/],
    ['an unknown storage class', { storageClass: 'absent' }, /ProvisioningFailed.*"absent" not found/],
    ['an unknown runtime class', { runtimeClass: 'absent' }, /RuntimeClass "absent" not found/],
    ['an image without a shell', { image: 'dws-test/pause:1' }, /StartError.*needs \/bin\/sh/s],
    [
      'an image without Node.js',
      { image: 'docker.io/library/python:3.11-slim' },
      /needs Node\.js 18.*backend\.nodeImage/,
    ],
  ])('%s is reported with its reason, and leaves no Pod', async (_, options, message) => {
    const id = rig.newId();
    const backend = podBackend({ scheduleTimeoutSeconds: 1, ...options });
    await expect(rig.workspaces.initialize(id, { backend })).rejects.toMatchObject({
      code: 'backend_failed',
      message: expect.stringMatching(message),
    });
    expect((await objectsOf({ id })).pods).toEqual([]);
  });

  test('a Pod that waits for a node shows why, and runs once there is one', async () => {
    const id = rig.newId();
    const backend = podBackend({ nodeSelector: { pool: 'late' }, scheduleTimeoutSeconds: 100 });
    const lines = [];
    const opening = rig.workspaces.initialize(
      id,
      { backend },
      { onProgress: (progress) => lines.push(progress) },
    );
    await until(() => JSON.stringify(lines).includes('node affinity/selector'));
    await kubectl(['label', 'node', 'node', 'pool=late']);
    expect(await sh(await opening, 'echo up')).toBe('up\n');
  });

  test('a namespace that the worker does not list is refused before anything is made', async () => {
    const id = rig.newId();
    await expect(
      rig.workspaces.initialize(id, { backend: podBackend({ namespace: 'dws' }) }),
    ).rejects.toMatchObject({
      code: 'not_allowed',
    });
    expect(await objectsOf({ id })).toEqual({ claims: [], pods: [] });
  });

  test('a listed kubeconfig makes a missing namespace, which gc looks in too once it has the rights', async () => {
    const elsewhere = await open({ kubeconfig: adminKubeconfig, namespace: 'made-on-use' });
    expect((await objectsOf(elsewhere)).pods).toMatchObject([{ metadata: { namespace: 'made-on-use' } }]);
    await rig.handleOf(elsewhere).terminate();
    expect((await rig.workspaces.gc({})).problems.join()).toMatch(/403.*cannot list.*rbac\.yaml/);

    const binding = [
      '--clusterrole',
      'edit',
      '--serviceaccount',
      'dws:dws-worker',
      '--namespace',
      'made-on-use',
    ];
    await kubectl(['create', 'rolebinding', 'worker', ...binding]);
    await until(async () => (await rig.workspaces.gc({ deleteData: true })).orphans.length > 0);
    expect(await objectsOf(elsewhere)).toEqual({ claims: [], pods: [] });
  });
});
