#!/usr/bin/env bash
# cachetools 5.3.3 with the tests of 5.4.0 laid over it, which fail at collection: keys.typedmethodkey does not exist.
# A scripted agent first only claims success, then applies 5.4.0's source. Needs donewhen, pip and pytest on PATH.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"

for version in 5.3.3 5.4.0; do
  pip download --quiet --no-deps --no-binary cachetools "cachetools==$version"
  tar -xzf "cachetools-$version.tar.gz"
done
mv cachetools-5.3.3 work
cp -R cachetools-5.4.0/tests work/
cp "$here/goal.yaml" "$here/agent.sh" .

donewhen run --yes "$@"
