import type { Surroundings } from './edge.js';
import { requestActivities } from './requests.js';

/** The activities that are clients of workspaces. On a queue of their own, they cannot fill the slots that their calls need. */
export function createClientActivities(around: Surroundings) {
  return { ...requestActivities(around) };
}
