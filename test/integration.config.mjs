import all from '../jest.config.mjs';
import { integrationSuites } from './core.config.mjs';

const testRegex = integrationSuites.map((suite) => `${suite}.*\\.test\\.ts$`);
export default { ...all, rootDir: '..', testMatch: undefined, testRegex };
