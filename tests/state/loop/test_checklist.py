"""The rules of a task list, as pure functions."""

from dataclasses import replace

import pytest

from donewhen import Goal, Result
from donewhen.agents.base import Usage
from donewhen.goal.task_file import ListedTask
from donewhen.state.loop import checklist
from donewhen.state.loop.cursor import Checklist, Cursor, Decision, Effort, TaskRecord

STALLED = Decision("stalled", "it went nowhere")


def tasks(*specs):
    """Each is an id, or an id with the ids that it waits for, as in "c:ab". The key is the id."""
    found = {}
    for spec in specs:
        id, has_its_own, after = spec.partition(":")
        found[id] = ListedTask(id, id.upper(), after=tuple(after) if has_its_own else None, asked=id)
    return found


def at(**stages):
    decisions = {"stopped": STALLED}
    return Checklist(
        {key: TaskRecord(stage, decisions.get(stage, Decision()), asked=key) for key, stage in stages.items()}
    )


def cursor_of(progress, **limits):
    goal = Goal(objective="x", requirements=[{"id": "r", "checks": ["x"]}], tasks="tasks.md", limits=limits)
    return replace(Cursor.new(goal), checklist=progress)


def test_a_list_that_names_no_dependencies_is_serial():
    assert checklist.ready(at(a="proved"), tasks("a", "b", "c")) == ["b"]


def test_free_tasks_are_ready_together():
    assert checklist.ready(at(), tasks("a:", "b:", "c:ab")) == ["a", "b"]


def test_a_stopped_task_holds_back_only_what_depends_on_it():
    assert checklist.ready(at(a="stopped"), tasks("a", "b:a", "c:")) == ["c"]


def test_an_unsigned_task_holds_nothing_back():
    assert checklist.ready(at(a="unsigned"), tasks("a", "b")) == ["b"]


def test_the_task_whose_work_is_in_the_tree_goes_first():
    assert checklist.ready(replace(at(b="open"), occupant="b"), tasks("a:", "b:")) == ["b", "a"]


def test_only_the_first_task_that_waits_for_failing_tests_is_given_them():
    listed = tasks("a:", "b:a", "c:a")
    assert checklist.ready(at(a="red"), listed) == ["b"]
    assert checklist.red_before(at(a="red"), listed, "b") == ["a"]


@pytest.mark.parametrize(("key", "stages", "may"), [("a", {}, True), ("c", {}, False), ("b", {"a": "red"}, False)])
def test_failing_tests_need_a_task_that_waits_and_are_not_passed_on(key, stages, may):
    assert checklist.may_end_red(at(**stages), tasks("a", "b", "c"), key) == may


def test_failing_tests_are_not_ticked_until_their_code_is_proved():
    listed = tasks("a", "b")
    assert checklist.ticks(at(a="red", b="stopped"), listed) == {"a": False, "b": False}
    finished = checklist.finish(at(a="red"), listed, "b", TaskRecord("proved", basis="tested"))
    assert checklist.ticks(finished, listed) == {"a": True, "b": True}


def test_a_signature_proves_its_own_task_alone():
    signed = checklist.sign(at(a="unsigned", b="unsigned"), ["a"])
    assert checklist.statuses(signed, tasks("a", "b")) == {"a": "proved", "b": "unsigned"}


def test_a_finished_task_that_asks_more_now_is_outdated():
    listed = tasks("a", "b")
    listed["a"] = replace(listed["a"], asked="more")
    assert checklist.outdated(at(a="proved", b="proved"), listed) == ["a"]


def test_a_task_that_is_opened_again_stays_paid_for():
    progress = Checklist({"a": TaskRecord("proved", usage=Usage(tokens=5, cost_usd=2))})
    assert checklist.left_to_spend(cursor_of(checklist.reopen(progress, ["a"]), cost=3)) == {"cost": 1}


def test_a_list_ends_as_its_first_stopped_task_did():
    ending = checklist.stop_short(cursor_of(at(a="proved", b="stopped", c="stopped")), tasks("a:", "b:", "c:"))
    assert (ending.outcome, ending.reason) == ("stalled", "task b: it went nowhere")


def test_running_out_of_time_is_never_success():
    cursor = cursor_of(replace(at(a="proved"), seconds=61), time=60)
    assert checklist.stop_short(cursor, tasks("a", "b")).cause == "time"


def test_an_agent_that_only_fails_halts_the_list():
    progress = Checklist({"a": TaskRecord("stopped", replace(STALLED, cause="agent"))})
    assert checklist.halt(cursor_of(progress), tasks("a:", "b:"))
    assert not checklist.halt(cursor_of(at(a="stopped")), tasks("a:", "b:"))


def test_a_list_with_an_unsigned_task_is_not_proved():
    assert checklist.after_the_last_tree(at(a="proved", b="unsigned"), tasks("a", "b")).cause == "unsigned"


def test_a_proof_does_not_outlast_the_work_of_a_task():
    assert checklist.still_standing(Decision("proved"), at(a="proved"), tasks("a", "b")).outcome == "unproved"


def test_a_lists_basis_is_that_of_its_weakest_task():
    progress = Checklist({"a": TaskRecord("proved", basis="examined"), "b": TaskRecord("proved", basis="signed")})
    result = checklist.with_its_tasks(Result(goal="g", outcome="proved", reason=""), progress, tasks("a", "b"))
    assert (result.basis, [task.basis for task in result.tasks]) == ("signed", ["examined", "signed"])


def test_a_tasks_share_is_on_top_of_what_it_has_spent_and_lifts_its_stop():
    task = replace(
        cursor_of(None, cost=9), effort=Effort(usage=Usage(cost_usd=2)), decision=Decision("exhausted", "", "cost")
    )
    shared = task.with_share({"cost": 1})
    assert (shared.budget.cost, shared.decision.outcome) == (3, "running")
