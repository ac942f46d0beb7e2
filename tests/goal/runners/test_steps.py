"""Which commands hold nothing that a failing suite could hide."""

import pytest

from donewhen.goal.runners.report import Case, Report
from donewhen.goal.runners.steps import unproved_step
from donewhen.system import shell

RUN = Report([Case("", "test_a", "tests/test_a.py", "failed")])


@pytest.mark.parametrize(
    ("command", "runs", "code", "doubt"),
    [
        ("ruff check . && uv run pytest $(ls) | tee log; echo done", 1, 1, ""),
        ("pytest a && pytest b || exit 1", 2, 1, ""),
        ("pytest || true; ruff check .", 1, 0, ""),
        ("make lint test", 1, 2, ""),
        ("python manage.py test", 1, 1, ""),
        ("python tests/test_a.py", 1, 1, ""),
        ("bundle install && bundle exec rspec", 0, 1, ""),
        ("pytest && ruff check .", 1, 1, "`ruff`"),
        ("pytest && ruff check .; echo done", 1, 0, "`ruff`"),
        ("pytest; [ -s out ]", 1, 1, "brackets"),
        ("ruff check . || s=1; pytest || s=1; exit $s", 1, 1, "`ruff`"),
        ("make test lint", 1, 2, "`ruff`"),
        ("make -k lint test", 1, 2, "`ruff`"),
        ("npm test", 1, 1, "`eslint`"),
        ("rspec && rubocop", 0, 1, "`rubocop`"),
        ("for d in a b; do pytest $d; done", 1, 1, "other runs"),
        ("python all.py", 1, 1, "not known"),
        ("tox", 0, 1, "not known"),
    ],
)
def test_unproved_step(tmp_path, command, runs, code, doubt):
    (tmp_path / "Makefile").write_text("test:\n\tpytest\nlint:\n\truff check .\n")
    (tmp_path / "package.json").write_text('{"scripts": {"test": "jest", "posttest": "eslint ."}}')
    (tmp_path / "tests").mkdir()
    for name in ("manage.py", "all.py", "tests/test_a.py"):
        (tmp_path / name).touch()
    found = unproved_step(shell.read(command, tmp_path).calls, [RUN] * runs, code)
    assert doubt in found and bool(found) == bool(doubt)
