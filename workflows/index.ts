// Whatever this file exports can be started as a workflow, so it exports nothing else.
export { dwsWorkspace } from './workspace/actor.js';
