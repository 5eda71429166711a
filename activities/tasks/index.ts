import { batchActivities } from '../batches/index.js';
import { requestActivities } from './requests.js';
import { taskActivities, type TaskSurroundings } from './steps.js';

/** The activities that are clients of workspaces. On a queue of their own, they cannot fill the slots that their calls need. */
export function createClientActivities(around: TaskSurroundings) {
  return { ...requestActivities(around), ...taskActivities(around), ...batchActivities(around) };
}
