#!/bin/sh
# Usage: as-owner.sh DIRECTORY COMMAND...
# Gives up root, and runs COMMAND as the owner of DIRECTORY, in the group that may use the Docker socket. So what the
# worker and its sandboxes write there belongs to that user on the host.
set -eu

user=$(stat -c %u "$1")
group=$(stat -c %g "$1")
shift
chown -R "$user:$group" "$DWS_HOME"
exec setpriv --reuid "$user" --regid "$group" --groups "$(stat -c %g /var/run/docker.sock)" "$@"
