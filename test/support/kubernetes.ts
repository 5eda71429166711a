import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const { DWS_TEST_KUBECONFIG, DWS_TEST_ADMIN_KUBECONFIG } = process.env;

export const adminKubeconfig = DWS_TEST_ADMIN_KUBECONFIG;

/** Skipped outside scripts/test-cluster.sh, even in CI, which has a step of its own for it. */
export const describeCluster = DWS_TEST_KUBECONFIG ? describe : describe.skip;

/** A worker with the rights that deploy/kubernetes/rbac.yaml gives, and no others. */
export const clusterWorker = (env = {}) => ({
  backends: ['kubernetes'],
  env: { KUBECONFIG: DWS_TEST_KUBECONFIG, ...env },
});

/** It requests next to nothing, so that every test's Pod fits on one node. */
export const podBackend = (options = {}) => ({
  type: 'kubernetes',
  image: 'dws-test/full:1',
  resources: { requests: { cpu: '10m', memory: '16Mi' }, limits: { memory: '1Gi' } },
  ...options,
});

/** Runs kubectl as the cluster's administrator, to see the cluster apart from the code under test. */
export async function kubectl(args, input?) {
  const flags = ['--kubeconfig', adminKubeconfig, '--cache-dir', `${adminKubeconfig}.cache`];
  const namespace = args.includes('--namespace') ? [] : ['--namespace', 'dws-workspaces'];
  const running = promisify(execFile)('kubectl', [...flags, ...namespace, ...args], { maxBuffer: 2 ** 26 });
  running.child.stdin.end(input && JSON.stringify(input));
  return (await running).stdout;
}

export const create = (manifest, ...flags) => kubectl(['create', '--filename', '-', ...flags], manifest);

/** A workspace's claims and Pods, in any namespace. */
export async function objectsOf({ id }) {
  const { items } = JSON.parse(await kubectl(['get', 'pvc,pods', '--all-namespaces', '--output', 'json']));
  const own = items.filter(({ metadata }) => metadata.annotations?.['dws.workspace'] === id);
  return { claims: own.filter(({ kind }) => kind !== 'Pod'), pods: own.filter(({ kind }) => kind === 'Pod') };
}
