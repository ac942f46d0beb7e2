PYTHON ?= python3
VENV ?= .venv
KILLS ?= 200
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-long lint server bench chaos schema screenshots

demo: $(VENV)/.installed
	$(BIN)/donewhen demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -n 2 --dist worksteal -m 'not slow'

# What installs packages, or runs workers, a browser or many processes end to end.
test-slow: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -n 2 --dist loadgroup -m 'slow and not long'

# What does not fit in CI's half hour. Run it before a release.
test-long: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -n 2 --dist loadgroup -m long

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A Prefect server, the work pool and a worker on loopback. PORT defaults to 4200.
server: $(VENV)/.installed
	PATH="$(abspath $(BIN)):$$PATH" scripts/server.sh

bench: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/bench.py $(ROWS)

chaos: $(VENV)/.installed-dev
	CHAOS_KILLS=$(KILLS) $(BIN)/python -m pytest -n 2 --timeout 0 tests/flows/test_chaos.py

schema: $(VENV)/.installed
	$(BIN)/python -c 'import json, donewhen; print(json.dumps(donewhen.Goal.model_json_schema(), indent=1))' \
		> src/donewhen/goal.schema.json

screenshots: $(VENV)/.installed-dev
	SCREENSHOTS=docs/images $(BIN)/python -m pytest tests/flows/test_server.py -k browser

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed
