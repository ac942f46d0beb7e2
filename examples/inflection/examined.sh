#!/usr/bin/env bash
# A scripted agent adds deordinalize() to inflection, and forgets negative numbers. Its own tests pass. The scripted
# examiner's tests catch that, but one of them demands a wording, and is withdrawn. Needs donewhen, pip and pytest on PATH.
set -euo pipefail
source "$(dirname "$0")/fetch.sh"

donewhen init 'Add deordinalize(), the inverse of ordinalize(). It raises ValueError for other text.' \
  --agent 'bash "$EXAMPLE/hasty-agent.sh"' --examiner 'bash "$EXAMPLE/examiner.sh"' >&2
donewhen run --yes "$@"
