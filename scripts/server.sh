#!/usr/bin/env bash
# Starts a Prefect server, the work pool and a worker on loopback, and deploys prefect.yaml. Ctrl-C ends them.
set -euo pipefail
address=http://127.0.0.1:${PORT:-4200}
export PREFECT_API_URL=$address/api PREFECT_SERVER_UI_API_URL=/api DO_NOT_TRACK=1
# Whoever can call the API can have the worker run commands, so it always has a password.
password=${PREFECT_API_AUTH_STRING:-donewhen:$(python -c 'import secrets; print(secrets.token_urlsafe(16))')}
export PREFECT_API_AUTH_STRING=$password PREFECT_SERVER_API_AUTH_STRING=$password

# The worker goes first: with no server to take leave of, it would keep trying to reach one.
stop() {
  trap '' INT TERM
  if [ -n "${worker:-}" ] && kill "$worker" 2> /dev/null; then
    pkill -P "$worker" || true # its runs, which save their cursors
    for _ in {1..50}; do kill -0 "$worker" 2> /dev/null && sleep 0.1; done
    kill -9 "$worker" 2> /dev/null || true
  fi
  kill $(jobs -p) 2> /dev/null || true
  wait
}
trap stop EXIT
python -m uvicorn --factory donewhen.state.prefect.server_app:app --host 127.0.0.1 --port "${PORT:-4200}" \
  --log-level error &
until python -c "import urllib.request as r; r.urlopen('$PREFECT_API_URL/health')" 2> /dev/null; do
  kill -0 $! 2> /dev/null || { echo "The server did not start. If its port is taken, set PORT." >&2; exit 1; }
  sleep 1
done
prefect work-pool create donewhen --type process --overwrite > /dev/null
python scripts/deploy.py
prefect worker start --pool donewhen &
worker=$!
cat << END
donewhen is deployed: $address/v2/deployments
Its password is $password
To use this server from another terminal:
  export PREFECT_API_URL=$PREFECT_API_URL
  export PREFECT_API_AUTH_STRING=$(printf %q "$password")
END
wait
