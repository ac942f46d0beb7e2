# donewhen audits itself: this is the default goal of the scheduled audit in prefect.yaml.
id: donewhen
objective: donewhen passes its tests, its type check and its linters, and the demo ends proved.
setup: make .venv/.installed-dev
requirements:
  - id: tests
    description: The test suite passes
    checks:
      - {tests: make test, timeout: 45m}
  - id: types
    description: Strict mypy passes on the source
    checks: [make -s .venv/.installed-dev && .venv/bin/mypy]
  - id: lint
    description: ruff passes on all code, and imports point one way
    checks: [make -s .venv/.installed-dev && .venv/bin/ruff check . && .venv/bin/lint-imports]
  - id: demo
    description: The demo ends proved on its third beat
    checks:
      - {command: make demo, expect: "^proved: .*3 beats"}
