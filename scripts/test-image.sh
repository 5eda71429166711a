#!/usr/bin/env bash
# Builds the Dockerfile on the engine of scripts/test-engine.sh, and runs the compose file's worker from it.
#
# That engine has no network. So the base image is a stand-in: the tests' Debian image with this machine's Node.js and
# npm, and with npm's cache in place of a registry. `npm ci` must have run here, to fill that cache.
set -euo pipefail
cd "$(dirname "$0")/.."

: "${DWS_TEST_IMAGE:?Run: eval \"\$(scripts/test-engine.sh start)\"}"
base=dws-test/node-$$
export DWS_TEST_WORKER_IMAGE=dws-test/worker-$$
label=dws.test.image=$$
context=$(mktemp -d)

clean_up() {
  rm -rf "$context"
  docker rmi "$DWS_TEST_WORKER_IMAGE" &>/dev/null || true
  docker image prune --all --force --filter "label=$label" >/dev/null
}
trap clean_up EXIT

cp "$(node -p process.execPath)" "$context/node"
cp -r "$(dirname "$(realpath "$(command -v npm)")")/.." "$context/npm"
cp -r "$(npm config get cache)/_cacache" "$context/cache"
cat >"$context/Dockerfile" <<END
FROM $DWS_TEST_IMAGE
LABEL $label
COPY node /usr/local/bin/
COPY npm /usr/local/lib/npm
COPY cache /root/.npm/_cacache
RUN ln -s /usr/local/lib/npm/bin/npm-cli.js /usr/local/bin/npm
ENV npm_config_offline=true npm_config_registry=$(npm config get registry)
END

docker build --force-rm --quiet --tag "$base" "$context"
docker build --force-rm --build-arg "BASE_IMAGE=$base" --tag "$DWS_TEST_WORKER_IMAGE" .
npx jest test/production/image
