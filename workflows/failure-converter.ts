import { DefaultFailureConverter } from '@temporalio/common';

/** Moves a failure's message and stack trace into a payload, where a codec reaches them. */
export const failureConverter = new DefaultFailureConverter({ encodeCommonAttributes: true });
