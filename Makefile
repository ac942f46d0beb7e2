IS_RECENT := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
# The first that is recent enough. The python3 that macOS ships is not.
PYTHON ?= $(shell for each in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$each $(IS_RECENT) 2> /dev/null && echo $$each && exit; done; echo python3)
VENV ?= .venv
KILLS ?= 200
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-long lint server bench chaos schema screenshots

demo: $(VENV)/.installed
	$(BIN)/donewhen demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -n 2 --dist worksteal -m 'not slow'

# What installs packages, or runs whole flows on a server, workers or a browser.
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

# A failed attempt, as with a Python that lacks pip, would leave a folder that looks complete.
$(BIN)/python:
	@$(PYTHON) $(IS_RECENT) || { echo "donewhen needs Python 3.11 or later, and $(PYTHON) is not that." \
		"Install one, or name it: make $(MAKECMDGOALS) PYTHON=/path/to/python3" >&2; exit 1; }
	@made=; test -e $(VENV) || made=$(VENV); $(PYTHON) -m venv $(VENV) || { rm -rf $$made $@; exit 1; }

INSTALL = @$(BIN)/python $(IS_RECENT) || { echo "$(VENV) has a Python older than 3.11. Remove it, and try again." >&2; \
	exit 1; }; echo "Installing into $(VENV)"; $(BIN)/python -m pip install --quiet --editable

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ $(VENV)/.installed
