import * as z from 'zod';

/** Text that a process can be given as an argument, a path or a variable. */
export const plainText = z
  .string()
  .refine((text) => !text.includes('\0'), 'must not contain a NUL character');

const identifier = z
  .string()
  .min(1)
  .max(200)
  .regex(/^\P{Cc}*$/u, 'must not contain control characters');

export const workspaceId = identifier;
export const callId = identifier;

/** A path on the worker's host. The client makes a relative one absolute before it gets here. */
export const hostPath = plainText.refine((path) => path.startsWith('/'), 'must be an absolute path');

export const durationMs = z.int().positive();

/** Names a secret that the worker holds. Only the name passes through Temporal. */
export const secretRef = z.strictObject({ secret: z.string().min(1).max(200) });
export type SecretRef = z.infer<typeof secretRef>;

export const textOrSecret = z.union([plainText, secretRef], 'must be a string or { secret: "NAME" }');

export const environment = z.record(
  z.string().regex(/^[A-Za-z_][A-Za-z0-9_]*$/, 'is not a valid variable name'),
  textOrSecret,
);
