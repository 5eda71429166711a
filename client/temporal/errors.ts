import {
  ApplicationFailure,
  isGrpcServiceError,
  NamespaceNotFoundError,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import { isErrorCode, messageOf, WorkspaceError } from '../../protocol/errors.js';
import { SAME_CODEC } from '../../storage/codec.js';

/** gRPC's CANCELLED, UNKNOWN, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, ABORTED and UNAVAILABLE. */
const PASSING = new Set([1, 2, 4, 8, 10, 14]);
/** PERMISSION_DENIED and UNAUTHENTICATED. */
const REFUSED = new Set([7, 16]);

function grpcErrorOf(error: unknown): { code: number; details: string } | undefined {
  // Only the message always has the server's reason. `details` lacks it on a worker's own connection, and for an
  // update that may start its workflow.
  if (isGrpcServiceError(error))
    return { code: error.code, details: error.message.replace(/^\d+ [A-Z_]+: /, '') };
  return error instanceof Error && error.cause ? grpcErrorOf(error.cause) : undefined;
}

function failureTypeOf(error: unknown): string | null | undefined {
  const cause = error instanceof WorkflowUpdateFailedError ? error.cause : undefined;
  return cause instanceof ApplicationFailure ? cause.type : undefined;
}

/** The server refuses updates and queries while a workflow's task has failed or timed out several times running. */
export function isStuck(error: unknown): boolean {
  return grpcErrorOf(error)?.details.includes('Workflow Task in failed state') ?? false;
}

/**
 * Whether the same request may well work in a moment. An update is also turned back when its workflow task is done
 * over, as happens when an event arrives while the workflow continues as new, and when a slow worker drops it unseen.
 */
export function isPassing(error: unknown): boolean {
  return (
    PASSING.has(grpcErrorOf(error)?.code ?? -1) ||
    isStuck(error) ||
    /unexpected workflow task failure/.test(grpcErrorOf(error)?.details ?? '') ||
    failureTypeOf(error) === 'UnprocessedUpdate'
  );
}

/** Whether it is RESOURCE_EXHAUSTED for a limit on requests, and not for a workflow that has much to do. */
export function isThrottled(error: unknown): boolean {
  const grpc = grpcErrorOf(error);
  return grpc?.code === 8 && !/in-flight|busy|buffer|closing|total number/i.test(grpc.details);
}

/** Whether a query was refused since another waits for the workflow's task. The server lets only one wait. */
export function isBehindQuery(error: unknown): boolean {
  return grpcErrorOf(error)?.details.includes('query buffer is full') ?? false;
}

export function throttled(address: string, cause?: unknown): WorkspaceError {
  return new WorkspaceError(
    'server_unavailable',
    `The Temporal server at ${address} is throttling requests. Send fewer, or raise the namespace's rate limit.`,
    { cause },
  );
}

/** Whether a query was refused with FAILED_PRECONDITION, as it is while no worker polls. */
export function isWithoutWorker(error: unknown): boolean {
  return grpcErrorOf(error)?.code === 9;
}

/** Whether the workflow does not exist, or ended before it could answer. */
export function isWorkflowGone(error: unknown): boolean {
  return error instanceof WorkflowNotFoundError || failureTypeOf(error) === 'AcceptedUpdateCompletedWorkflow';
}

export function serverUnavailable(address: string, cause?: unknown): WorkspaceError {
  return new WorkspaceError(
    'server_unavailable',
    `Cannot reach the Temporal server at ${address}. Start one with "dws dev", or set TEMPORAL_ADDRESS.`,
    { cause },
  );
}

export function toWorkspaceError(error: unknown, address: string): WorkspaceError {
  if (error instanceof WorkspaceError) return error;
  const failure = error instanceof WorkflowUpdateFailedError ? error.cause : undefined;
  if (failure instanceof ApplicationFailure && isErrorCode(failure.type)) {
    return new WorkspaceError(failure.type, failure.message);
  }
  if (error instanceof NamespaceNotFoundError) {
    const message = `The Temporal server has no namespace "${error.namespace}". Create it, or set TEMPORAL_NAMESPACE.`;
    return new WorkspaceError('invalid_input', message, { cause: error });
  }
  const grpc = grpcErrorOf(error);
  if (grpc && REFUSED.has(grpc.code)) {
    const message = `The Temporal server refused the request (${grpc.details}). Check TEMPORAL_API_KEY and the TLS settings.`;
    return new WorkspaceError('not_allowed', message, { cause: error });
  }
  if (isThrottled(error)) return throttled(address, error);
  if (isPassing(error)) return serverUnavailable(address, error);
  // The SDK has no class for this error. It arises on whichever side lacks the codec.
  const [unknownEncoding] = /Unknown encoding: \S+/.exec(messageOf(failure ?? error)) ?? [];
  if (unknownEncoding) {
    const message = `The ${failure ? 'worker' : 'client'} lacks a payload codec (${unknownEncoding}). ${SAME_CODEC}`;
    return new WorkspaceError('invalid_input', message, { cause: error });
  }
  return new WorkspaceError('internal', grpc?.details ?? messageOf(failure ?? error), { cause: error });
}
