import { describeDocker, docker, dockerImage } from '../support/docker.js';
import { contract } from './suite.js';

describeDocker('docker', () => {
  contract({
    backend: (rig) => ({ type: 'docker', baseImage: dockerImage, hostWorkdir: rig.newDir() }),
    count: async (_, id) =>
      (await docker('ps', '--all', '--quiet', '--filter', `label=dws.workspace=${id}`))
        .split('\n')
        .filter(Boolean).length,
    vanish: (_, { sandbox }) => docker('rm', '--force', sandbox),
  });
});
