// What `npm test` runs: the units, and the workspace itself on Temporal and the local backend.
import all from '../jest.config.mjs';

/** The suites on other backends and services, and of the programs on top. `npm run test:integration` runs them. */
export const integrationSuites = [
  'test/adapters/',
  'test/backends/',
  'test/contract/(?!local)',
  'test/operators/',
  'test/(layout|guides|examples|files)',
  'test/actor/(approvals|failing-task|late-query|history|live|seeding|stops)',
  'test/actor/(docker|full-disk|volume|load|faults|outages|server-trouble|snapshots|points|processes|policy)',
  'test/(ports|watch)',
  'test/gateway/(?!direct)',
  'test/released/upgrade',
  'test/production/',
  'test/egress/',
  'test/cli/(?!spec-file)',
  'test/tasks/',
  'test/batches/(?!input|task-file)',
];

export default { ...all, rootDir: '..', testPathIgnorePatterns: integrationSuites };
