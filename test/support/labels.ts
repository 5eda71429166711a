import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';

/** How many folders of `parent` have a label that names the workspace. */
export const countLabelled = (parent, label, workspaceId) =>
  readdirSync(parent).filter((name) =>
    readFileSync(path.join(parent, name, label), 'utf8').includes(workspaceId),
  ).length;
