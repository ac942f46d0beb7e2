"""The decision table and new evidence, as pure functions."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from state.loop.played import Loop

from donewhen import Goal
from donewhen.goal.checks.base import WORST_FIRST
from donewhen.system.noise import fingerprint


def goal_with(agents=1, **limits):
    rows = [
        {"id": "a", "checks": ["a"]},
        {"id": "b", "checks": [{"signoff": "b"}]},
        {"id": "c", "required": False, "checks": ["c"]},
    ]
    return Goal(objective="x", requirements=rows, agents=[{"run": "x"}] * agents, limits=limits)


PROVED = ("proved", "")


def failing(message):
    return [("contradicted", message), PROVED, PROVED]


results = st.lists(
    st.tuples(st.sampled_from([*WORST_FIRST, "proved"]), st.sampled_from("wxyz")), min_size=3, max_size=3
)
actions = st.fixed_dictionaries(
    {
        "failure": st.sampled_from([None, None, "crashed"]),
        "blocked": st.sampled_from([None] * 6 + ["why"]),
        "tokens": st.none() | st.integers(0, 600),
        "seconds": st.integers(0, 40),
    }
)
goals = st.builds(
    goal_with,
    st.integers(1, 3),
    runs=st.integers(1, 8),
    stall=st.integers(1, 4),
    tokens=st.just(1000),
    time=st.just(100),
)


@settings(max_examples=400)
@given(goals, results, st.data())
def test_any_sequence_ends_within_the_limits_and_only_all_proved_is_proved(goal, last, data):
    loop, action = Loop(goal, last), {"failure": None}
    while loop.outcome == "running":
        cursor = loop.cursor
        assert (
            cursor.effort.iteration < goal.limits.runs
            and (cursor.effort.usage.tokens or 0) < 1000
            and cursor.effort.seconds < 100
        )
        assert cursor.requests.guided or cursor.streak.stalled < goal.limits.stall
        assert cursor.effort.rung < len(goal.agents)
        loop.beat(last := data.draw(results), **(action := data.draw(actions)))
        if loop.outcome not in ("running", "proved") and data.draw(st.booleans()):
            loop.cursor = loop.cursor.lift_stop("").resume("advice", 0, 0)
            loop.audit(last)
    all_proved = last[0][0] == last[1][0] == "proved" and not action["failure"]
    assert (loop.outcome == "proved") == all_proved


def test_proof_on_the_last_allowed_beat_counts_and_running_out_does_not():
    assert Loop(goal_with(runs=1), failing("x")).beat([PROVED] * 3) == "proved"
    assert Loop(goal_with(runs=1), failing("x")).beat(failing("y")) == "exhausted"


def test_work_that_lacks_only_a_signature_on_the_last_run_waits_for_it():
    loop = Loop(goal_with(runs=1), failing("x"))
    assert (loop.beat([PROVED, ("missing", ""), PROVED]), loop.cursor.decision.cause) == ("escalated", "signoff")


@pytest.mark.parametrize(("task", "outcome"), [("1", "escalated"), ("", "proved")])
def test_a_blocked_task_is_not_proved_by_checks_that_show_no_work(task, outcome):
    assert Loop(goal_with(), failing("x"), task).beat([PROVED] * 3, blocked="I could not") == outcome


def test_a_conflict_holds_the_goal_open_until_an_agent_has_had_its_turn():
    loop = Loop(goal_with(), failing("x"))
    loop.cursor = replace(loop.cursor, conflicts=("logo.png",))
    loop.audit([PROVED] * 3)
    assert (loop.outcome, loop.beat([PROVED] * 3)) == ("running", "proved")


@pytest.mark.parametrize(("failure", "cause"), [("exit 1", "agent"), (None, "")])
def test_a_stall_is_the_agents_fault_if_it_only_fails(failure, cause):
    loop = Loop(goal_with(stall=1), failing("x"))
    assert (loop.beat(failing("x"), failure=failure), loop.cursor.decision.cause) == ("stalled", cause)


def test_going_back_to_an_earlier_result_is_not_new():
    loop = Loop(goal_with(), failing("x"))
    assert [loop.beat(failing(message)) for message in "yxyx"] == ["running"] * 3 + ["stalled"]


def test_an_optional_requirement_brings_no_evidence():
    loop = Loop(goal_with(), failing("x"))
    assert [loop.beat([*failing("x")[:2], ("weak", news)]) for news in "abc"][-1] == "stalled"


def test_the_first_clean_action_after_failed_ones_is_new():
    loop = Loop(goal_with(), failing("x"))
    outcomes = [loop.beat(failing("x"), failure=failure) for failure in ("crash", "crash", None, None, None, None)]
    assert outcomes == ["running"] * 5 + ["stalled"]


def test_the_ladder_is_climbed_without_evidence_or_when_blocked():
    loop, rungs = Loop(goal_with(3), failing("x")), []
    for message, blocked in (("y", None), ("x", None), ("z", "no key")):
        loop.beat(failing(message), blocked=blocked)
        rungs.append(loop.cursor.effort.rung)
    assert rungs == [0, 1, 2]
    assert loop.beat(failing("w"), blocked="no key either") == "escalated"
    assert "no key either" in loop.cursor.decision.reason


@pytest.mark.parametrize(
    "template",
    [
        "2026-0{n}-1{n}T0{n}:00:1{n}.{n}23Z failed",
        "Mon Jan  {n} 1{n}:02:03 UTC 2026",
        "1 failed in {n}.{n}2s (0:0{n}:01)",
        "took {n}m{n}.5s, duration_ms: {n}.5",
        "cannot open /tmp/pytest-of-me/pytest-{n}/x",
        "<Thing at 0x7f{n}{n}ab> [{n}{n}71] pid={n}{n}1 on 127.0.0.1:5{n}43",
        "request 1b4e28b{n}-2fa1-11d2-883f-0016d3cca427, commit ab{n}cdef01",
        'File "a.py", line {n}; src/a.ts:{n}:1{n}; b.ts({n},3): x',
    ],
)
def test_noise_is_not_a_new_result(template):
    assert fingerprint(template.format(n=1)) == fingerprint(template.format(n=2))


@pytest.mark.parametrize(
    "template", ["{n} errors", "errors:{n}", "test_{n} failed", "assert {n} == 5", "coverage 8{n}.5%", "E50{n}"]
)
def test_another_count_or_message_is_a_new_result(template):
    assert fingerprint(template.format(n=1)) != fingerprint(template.format(n=2))


def test_the_order_of_lines_is_noise():
    assert fingerprint("a\nb") == fingerprint("b\na")
