# Every key of goal format 1. Later releases must read it, and give it the same meaning.
format: 1
id: everything
objective: Use every key.
workspace: .
agents:
  - codex
  - {use: claude, model: opus, args: [--verbose], timeout: 20m}
  - {name: local, run: ./agent.sh}
requirements:
  - id: all
    description: Every kind of check
    owner: ops
    checks:
      - ruff check .
      - {command: make, expect: ^ok, timeout: 90s, repeat: 2, hidden: true, fails_when: rm Makefile}
      - {command: ./deployed.sh, external: true}
      - {tests: pytest, report: "out/*.xml", min_tests: 3, cases: parse, may_remove: legacy}
      - {file: a.md, contains: b, fresh: true}
      - {json: a.json, jq: .ok, schema: s.json}
      - {cursor: c.json, steps: [one]}
      - {changed: [src/], only: true}
      - {http: "http://localhost/health", status: 204, contains: up, jq: .up, headers: {Authorization: $TOKEN}}
      - git: clean
      - signoff: Read
  - {id: extra, required: false}
protect: [fixtures/, "!tests/test_old.py"]
limits: {runs: 5, tokens: 1.5M, stall: 2, time: 2h, cost: 5.00, wait: 10m}
interval: 1m
setup: make install
clean_checkout: true
inbox: {path: in, archive: done, batch: 500, set_aside: bad}
record: done {run_id}
