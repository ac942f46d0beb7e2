"""The command that installs a project's dependencies is told from its files."""

import shutil

import pytest

from donewhen.goal.setup import inferred_setup, python_setup, touches_dependencies

PROJECT = """[project]
name = "shop"
dependencies = ["attrs>=1"]
optional-dependencies = {test = ["pytest"], plots = ["Matplotlib"]}
[dependency-groups]
dev = [{include-group = "lint"}]
lint = ["ruff"]
"""
PIP = "uv venv .venv && uv pip install --python .venv/bin/python"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda program: program)

    def write(files):
        (tmp_path / ".git").mkdir()
        for path, content in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(content)
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"go.mod": ""}, None),
        ({"pyproject.toml": "[tool.ruff]"}, None),
        ({"package.json": "{}"}, "npm install --no-audit --no-fund"),
        ({"package.json": "{}", "package-lock.json": ""}, "npm ci --no-audit --no-fund"),
        ({"package.json": "{}", "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile"),
        ({"package.json": '\ufeff{"packageManager": "yarn@4"}'}, "yarn install"),
        ({"pyproject.toml": PROJECT, "uv.lock": ""}, "uv sync --inexact --extra=test --group=dev"),
        ({"pyproject.toml": "[tool.poetry]"}, "poetry install --no-interaction --all-extras"),
        ({"pyproject.toml": PROJECT}, f"{PIP} 'attrs>=1' pytest ruff"),
        ({"pyproject.toml": PROJECT + "[build-system]"}, f"{PIP} -e '.[test]' ruff"),
        ({"requirements.txt": "", "requirements-dev.txt": "", "requirements-docs.txt": ""}, f"{PIP} -r requirements.txt -r requirements-dev.txt"),
        ({"setup.py": "", "env/pyvenv.cfg": "", "env/lib/python3/site-packages/pip/__main__.py": ""}, "env/bin/python -m pip install -e ."),
    ],
)  # fmt: skip
def test_the_command_follows_the_lock_file_or_the_manifest(project, files, command):
    assert inferred_setup(project(files)) == command


def test_a_member_of_a_workspace_goes_by_the_lock_file_above(project):
    root = project({"pnpm-lock.yaml": "", "web/package.json": "{}"})
    assert inferred_setup(root / "web") == "pnpm install --frozen-lockfile"


def test_an_extra_that_names_a_needed_package_is_installed(project):
    assert "Matplotlib" in python_setup(project({"pyproject.toml": PROJECT}), ".venv", needed=["matplotlib"])


def test_only_manifests_and_lock_files_touch_dependencies():
    assert all(touches_dependencies(["a.py", path]) for path in ("web/package.json", "uv.lock", "requirements/ci.txt"))
    assert not touches_dependencies(["src/package.py", "docs/requirements.md", "go.mod"])
