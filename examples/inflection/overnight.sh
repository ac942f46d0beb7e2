#!/usr/bin/env bash
# A scripted agent takes inflection through the five tasks of tasks.md. It is stuck on the third until it gets guidance,
# and no test can show the fifth. Needs donewhen, pip and pytest on PATH.
set -euo pipefail
source "$(dirname "$0")/fetch.sh"

cp "$EXAMPLE/tasks.md" .
donewhen init --tasks tasks.md --agent 'bash "$EXAMPLE/list-agent.sh"'
donewhen run --branch --yes || test $? = 5
donewhen resume --task 3 --guidance 'End it in _id.' || test $? = 5
donewhen signoff 5 --yes
donewhen land
git log --format=%s
