import type { Command } from 'commander';
import { lifecycle } from './lifecycle.js';
import { ls } from './ls.js';
import { status } from './status.js';

/** Each adds its commands to `dws`, in the order in which the help lists them. */
export const commands: ((program: Command) => void)[] = [
  // Workspaces
  ls,
  status,
  lifecycle,
];
