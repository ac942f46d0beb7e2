from dataclasses import replace

import pytest

from donewhen.goal.checks.base import Verdict
from donewhen.goal.lists import Task
from donewhen.goal.model import Goal
from donewhen.proof.rows import Audit, Finding, Row
from donewhen.report.envelope import Brief, envelope
from donewhen.state.loop.cursor import Beat, Cursor, Effort

TRACEBACK = "def test_add():\n>   assert add(2, 3) == 5\nE   assert -1 == 5\n\ntest_calc.py:4: AssertionError"
TASK = Task("1", "Add sub()")
OF_THE_CHANGE = {"tests": "pytest", "fail_to_pass": True}


def prompt(*outputs, checks=(), beats=(), repeats=1, objective="Add.", examiner=None, **brief):
    """The envelope for a goal with one failing requirement for each output."""
    outputs = outputs or ["no"]
    checks = checks or ["pytest"] * len(outputs)
    requirements = [{"id": f"r{n}", "checks": [check]} for n, check in enumerate(checks)]
    fields = {"id": "g", "objective": objective, "requirements": requirements, "agents": ["claude"]}
    goal = Goal.model_validate(fields | {"examiner": examiner})
    rows = []
    for requirement, output in zip(goal.requirements, outputs, strict=True):
        verdict = Verdict("contradicted", "exit 1", "Make it pass.", output, exit_code=1)
        rows.append(Row(requirement, (Finding(requirement.checks[0], verdict),), repeats))
    cursor = replace(Cursor.new(goal), beats=beats, effort=Effort(iteration=len(beats) + 1))
    return envelope(goal, cursor, Audit("", None, tuple(rows)), Brief(["the goal file"], **brief))


def test_requirements_that_fail_alike_share_one_section():
    said = prompt(*(f"{TRACEBACK}\n1 failed in 0.{n}s" for n in range(3)))
    assert said.count("## Open") == said.count("def test_add") == 1
    assert "The same holds for: r1, r2" in said


def test_output_that_two_checks_share_is_shown_once_and_the_rest_is_kept():
    said = prompt(f"{TRACEBACK}\nonly the first", f"only the second\n{TRACEBACK}", checks=["pytest -k a", "pytest"])
    assert said.count("def test_add") == 1
    assert "only the first" in said and "only the second\n[the same lines as shown above]\n" in said


@pytest.mark.parametrize(
    ("beats", "repeats", "advice"),
    [
        ((), 1, []),
        ((), 3, []),
        ((Beat(1),), 1, ["keep"]),
        ((Beat(1),), 3, ["change"]),
        ((Beat(1, broke="broke test_sub."),), 1, []),
    ],
)
def test_advice_on_the_approach_fits_the_case_and_is_given_once(beats, repeats, advice):
    said = prompt("one", "two", beats=beats, repeats=repeats)
    assert [word for word in ("keep", "change") for _ in range(said.count(f"{word} your approach"))] == advice


def test_only_the_objective_is_unmasked(monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    notes = {"merge_note": "postgres clashes.", "earlier_notes": [("Log in", "I used postgres.")]}
    said = prompt("logged in with postgres", objective="Write db/postgres.py", **notes)
    assert "Write db/postgres.py" in said and said.count("postgres") == 1


def test_an_objective_that_is_too_long_keeps_the_task_at_its_end():
    said = prompt(objective="Long. " * 20_000 + "The task at hand: Add sub()")
    assert len(said) < 32_000 and "left out, for lack of room" in said and "The task at hand: Add sub()" in said


def test_no_test_is_offered_where_it_lifts_something_and_says_what_follows():
    assert "NO TEST" not in prompt()
    assert "A person then reads" in prompt(checks=[OF_THE_CHANGE]).partition("`NO TEST: <reason>`")[2]
    examined = prompt(checks=[OF_THE_CHANGE], examiner="codex")
    assert "the examiner, then reads" in examined and "signs" not in examined and "checkpoint" not in examined
    for checks in (["true"], [OF_THE_CHANGE]):
        said = prompt(checks=checks, task=TASK)
        assert said.count("`NO TEST: <reason>`") == 1 and "checkpoint" in said


def test_a_task_hears_of_its_list_its_merge_and_the_earlier_tasks():
    plain = prompt(task=TASK)
    assert "undone, moving it too" in plain and "TESTS FIRST" not in plain
    notes = [("Store books", "Prices are\n## whole cents.")]
    said = prompt(task=TASK, earlier_notes=notes, merge_note="calc.py conflicts.", may_end_with_red_tests=True)
    assert said.index("calc.py conflicts.") < said.index("Add.")
    assert "- Store books: Prices are ## whole cents.\n" in said and "`TESTS FIRST: <reason>`" in said
