import all from '../jest.config.mjs';
import { backendSuites } from './core.config.mjs';

const testRegex = backendSuites.map((suite) => `${suite}.*\\.test\\.ts$`);
export default { ...all, rootDir: '..', testMatch: undefined, testRegex };
