import { providersIn, type ModelAccess } from '../activities/tasks/providers.js';
import { WorkspaceError } from '../protocol/errors.js';
import type { WorkerSettings } from './options.js';

/** @throws `invalid_input` if a provider's key is not in the environment. */
export function modelAccess({ models, allowModelUrls, backends }: WorkerSettings): ModelAccess {
  const providers = providersIn(process.env);
  for (const [name, { apiKeyVariable, ...provider }] of Object.entries(models)) {
    const apiKey = apiKeyVariable && process.env[apiKeyVariable]?.trim();
    if (apiKeyVariable && !apiKey) {
      throw new WorkspaceError(
        'invalid_input',
        `The model provider "${name}" has no key. Set the environment variable that its apiKeyVariable names.`,
      );
    }
    providers[name.toLowerCase()] = { ...provider, apiKey };
  }
  return { providers, allowUrls: allowModelUrls ?? backends.includes('local') };
}
