id: cachetools
objective: Add keys.typedmethodkey, so that the tests of 5.4.0 pass.
workspace: work
agents:
  - {name: scripted, run: bash ../agent.sh}
requirements:
  - id: tests
    description: The suite of 5.4.0 passes
    checks:
      - tests: PYTHONPATH=src pytest -q
