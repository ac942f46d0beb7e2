#!/usr/bin/env bash
# A scripted agent takes inflection through three tasks at once. Two of them add a function at the same place, so the
# second to finish meets a conflict, and its agent settles it. Needs donewhen, pip and pytest on PATH.
set -euo pipefail
source "$(dirname "$0")/fetch.sh"

cat > goal.yaml << 'GOAL'
objective: More ways to spell a name
agents: [{name: scripted, run: bash "$EXAMPLE/jobs-agent.sh"}]
tasks:
  - {id: kebab, objective: Add kebab(), after: []}
  - {id: constantize, objective: Add constantize(), after: []}
  - {id: version, objective: Add a module that tells the version, after: []}
requirements:
  - {id: tests, checks: [{tests: pytest -q, fail_to_pass: true}]}
GOAL
donewhen run --branch --jobs 3 --yes
donewhen land
pytest -q
git log --format=%s
