"""What a command is seen to run."""

import json

import pytest

from donewhen.goal.runners.trace import CommandTrace
from donewhen.system import shell

PROJECT = {
    "ci.sh": "pytest\n",
    "deploy.sh": "echo\n",
    "evaluate.py": "",
    "sub/ci.sh": 'cd "$(dirname "$0")/.."\nmain() { . "$ROOT/lib.sh"; }\nmain\n',
    "cmd/score/main.go": "",
    "lib.sh": "mypy\n",
    "Makefile": "RUN ?= uv run\ninclude more.mk\n.PHONY: all\nall: lint\n\t@$(RUN) \\\n\t  pytest $(ARGS)\n",
    "more.mk": "lint other:\n\truff check .\n\n\t$(MAKE) -C sub\n",
    "sub/Makefile": "types: ; mypy\n",
    "justfile": 'tool := "pytest"\nlint:\n  ruff check\ntest *args: lint\n  @{{tool}} {{args}}\n',
    "package.json": json.dumps(
        {"workspaces": ["p/*"], "scripts": {"test": "run-s t:*", "t:a": "jest", "t:b": "tsc", "posttest": "eslint"}}
    ),
    "p/a/package.json": '{"name": "a", "scripts": {"test": "vitest"}}',
    "p/b/package.json": '{"name": "b", "scripts": {"test": "mocha"}}',
    ".venv/pyvenv.cfg": "",
    ".venv/bin/activate": "",
    ".cargo/config.toml": '[alias]\nci = "all"\nall = ["test", "--workspace"]\n',
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    for name, content in PROJECT.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


@pytest.mark.parametrize(
    "wrapper",
    [
        "env -u FOO A=1",
        "timeout -k 5 60",
        "uv run --extra dev --with pytest",
        "uv --quiet run --an-option-to-come value",
        "npx -p x",
        "poetry run",
        "pnpm exec",
        "nice -n 5 xargs -n 1",
        "some-wrapper --flag value",
    ],
)
def test_wrappers_hide_nothing(root, wrapper):
    script = shell.read(f"{wrapper} bash -eo pipefail ci.sh", root)
    assert ([call.words for call in script.calls], script.drivers) == ([("pytest",)], {"ci.sh"})
    assert shell.read(f"{wrapper} python -X dev evaluate.py", root).files == {"evaluate.py"}


@pytest.mark.parametrize(
    ("command", "programs"),
    [
        ("make", "ruff mypy pytest"),
        ("just test -q", "ruff pytest"),
        ("npm test", "jest tsc eslint"),
        ("npm test --workspaces", "vitest mocha"),
        ("pnpm --filter b test", "mocha"),
        ("yarn jest", "jest"),
        ("node --no-warnings node_modules/jest/bin/jest.js; npx vitest@3; python -mpytest", "jest vitest pytest"),
        ("command -v pytest; uv tool run ruff", "command ruff"),
        ("(cd p/a && npm t); yarn run t:b", "vitest tsc"),
        ("python -m coverage run -m pytest $(ls)", "ls pytest"),
        ("bash -ec 'sub/ci.sh'", "dirname mypy"),
    ],
)
def test_calls_come_in_the_order_in_which_they_start(root, command, programs):
    assert [call.program for call in shell.read(command, root).calls] == programs.split()


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("cat ci.sh | bash", "ci.sh"),
        ("sh < ci.sh; shellcheck deploy.sh", "ci.sh"),
        ("bash <(cat c?.sh)", "ci.sh"),
        ("go run ./cmd/score", "cmd/score/main.go"),
        ("S=ci.sh; bash $S", "ci.sh"),
        ('for s in sub/*.sh; do "$s"; done', "sub/ci.sh lib.sh"),
        ("hyperfine './ci.sh --fast'", "ci.sh"),
        ("torchrun evaluate.py", "evaluate.py"),
        ("uv run evaluate.py", "evaluate.py"),
        ("python -m evaluate", "evaluate.py"),
        ("env -C sub ./ci.sh", "sub/ci.sh lib.sh"),
        ("make lint", "Makefile more.mk sub/Makefile"),
        ("bash -n deploy.sh; wc -l evaluate.py; ruff check evaluate.py; . .venv/bin/activate", ""),
    ],
)
def test_files(root, command, files):
    assert shell.read(command, root).files == set(files.split())


def test_trace_protects_drivers_and_names_every_script(root):
    trace = CommandTrace(root).follow("python evaluate.py; cargo ci").follow("./ci.sh")
    assert (trace.files, trace.scripts, trace.tools) == ({"ci.sh"}, {"ci.sh", "evaluate.py"}, {"python", "rust"})


def test_only_assignments_get_a_prefix():
    script = """A=1 x; env A="2" y; export A=3; A= z; echo A=4 'b A=5'; sh -c 'A=6 x'"""
    assert shell.prefix_values(script, "A", "p:") == (
        """A=p:1 x; env A=p:"2" y; export A=p:3; A= z; echo A=4 'b A=5'; sh -c 'A=p:6 x'"""
    )
