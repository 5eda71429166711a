// What `npm test` runs: all that needs no more than Temporal and the local backend.
import all from '../jest.config.mjs';

/** The suites on other backends and services. `npm run test:backends` runs them. */
export const backendSuites = [
  'test/backends/',
  'test/contract/(?!local)',
  'test/actor/(docker|full-disk|volume)',
  'test/operators/hosts',
  'test/production/',
];

export default { ...all, rootDir: '..', testPathIgnorePatterns: backendSuites };
