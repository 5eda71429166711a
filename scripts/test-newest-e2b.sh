#!/bin/sh
# Type-checks and runs the E2B tests with the newest SDK that package.json allows, on the Node.js that is first on PATH.
# It works in a copy of the project, whose node_modules links to that SDK, and to ours for the rest.
set -eu
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cd "$project"
mkdir -p "$scratch/copy/node_modules" "$scratch/sdk"
git ls-files -z --cached --others --exclude-standard | tar --null -T - -cf - | tar -xf - -C "$scratch/copy"
ln -s "$project"/node_modules/* "$scratch/copy/node_modules"

# npm would pick an older version that fits an older Node.js, so the newest is asked for by its number.
range=$(node -p "require('./package.json').dependencies.e2b")
version=$(npm view "e2b@$range" version --json | grep -o '[0-9][0-9.]*' | sort -V | tail -n 1)
npm install --prefix "$scratch/sdk" --engine-strict --no-audit --no-fund "e2b@$version"
ln -sfn "$scratch/sdk/node_modules/e2b" "$scratch/copy/node_modules/e2b"

cd "$scratch/copy"
echo "e2b $(node -p "require('e2b/package.json').version") on Node.js $(node --version)"
node scripts/build.mjs
"$project/node_modules/.bin/jest" test/contract/e2b test/backends/e2b "$@"
