#!/usr/bin/env bash
# Starts a Prefect server, the work pool and a worker on loopback, and deploys prefect.yaml. Ctrl-C ends them.
set -euo pipefail
address=http://127.0.0.1:${PORT:-4200}
export PREFECT_API_URL=$address/api PREFECT_SERVER_UI_API_URL=/api PREFECT_SERVER_ANALYTICS_ENABLED=false

trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
prefect server start --host 127.0.0.1 --port "${PORT:-4200}" > /dev/null &
until python -c "import urllib.request as r; r.urlopen('$PREFECT_API_URL/health')" 2> /dev/null; do
  kill -0 $! 2> /dev/null || { echo "The server did not start. If its port is taken, set PORT." >&2; exit 1; }
  sleep 1
done
prefect work-pool create donewhen --type process --overwrite > /dev/null
prefect --no-prompt deploy --all > /dev/null
prefect worker start --pool donewhen &
echo "donewhen is deployed: $address/v2/deployments"
wait
