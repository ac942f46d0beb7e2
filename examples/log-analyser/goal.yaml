id: access-log
objective: Summarise the new lines of the access log in summary.json.
inbox: {path: access.log, set_aside: unreadable}
agents:
  - {name: analyser, run: python3 analyse.py}
requirements:
  - id: summary
    description: The summary is of this snapshot, and accounts for every line of it
    checks:
      - json: summary.json
        jq: .snapshot == $ENV.DONEWHEN_SNAPSHOT_ID and (.server_errors | type == "object")
      - >-
        grep -q "\"requests\": $(grep -c '' "$DONEWHEN_SNAPSHOT")," summary.json
limits: {runs: 1} # the analyser would give the same answer again
