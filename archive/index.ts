export { extractArchive } from './extract.js';
export { measureDirectory, packDirectory } from './pack.js';
