import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';

/** The absolute path of the directory that holds this user's state. It may not exist yet. */
export function stateHome(): string {
  const { DWS_HOME, XDG_STATE_HOME } = process.env;
  if (DWS_HOME) return resolve(DWS_HOME);
  // The XDG specification has a relative path ignored.
  const state =
    XDG_STATE_HOME && isAbsolute(XDG_STATE_HOME) ? XDG_STATE_HOME : join(homedir(), '.local', 'state');
  return join(state, 'durable-workspace');
}
