import { clusterWorker, describeCluster, kubectl, objectsOf, podBackend } from '../support/kubernetes.js';
import { contract } from './suite.js';

describeCluster('kubernetes', () => {
  contract({
    setUp: () => clusterWorker(),
    backend: () => podBackend(),
    async count(_, id) {
      const { claims, pods } = await objectsOf({ id });
      return Math.max(claims.length, pods.length);
    },
    vanish: (_, { sandbox }) => kubectl(['delete', 'pvc,pod', sandbox, '--ignore-not-found']),
  });
});
