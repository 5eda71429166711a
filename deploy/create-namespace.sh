#!/bin/sh
# Creates the namespace that TEMPORAL_NAMESPACE names, unless it exists. A server opens its port before it can do that.
set -eu

for _ in $(seq 60); do
  if temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1; then exit; fi
  temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 72h || true
  sleep 1
done
echo "Could not create the namespace $TEMPORAL_NAMESPACE." >&2
exit 1
