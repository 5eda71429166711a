export { extractArchive, writeMembers } from './extract.js';
export { packSkill, packSkills } from './pack-skills.js';
export { measureDirectory, packDirectory } from './pack.js';
export { inspectSource } from './source.js';
