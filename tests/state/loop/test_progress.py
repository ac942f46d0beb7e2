"""Metrics and patience, as pure functions."""

from state.loop.played import Loop

from donewhen import Goal
from donewhen.goal.runners.report import Case, Report


def loop_of(check, first, **limits):
    return Loop(Goal(objective="x", requirements=[{"id": "a", "checks": [check]}], agents=[{"run": "x"}], limits=limits), [first])  # fmt: skip


def measured(value):
    return {"status": "contradicted", "evidence": f"it is {value}", "distance": value}


def ran(message, *passing):
    return {
        "status": "contradicted",
        "evidence": message,
        "report": Report([Case("", n, "", "passed") for n in passing]),
    }


def test_a_metric_is_new_evidence_only_at_its_best():
    loop = loop_of({"metric": "x", "at_most": 0}, measured(10))
    outcomes = [loop.beat([measured(value)]) for value in (11, 12, 9, 13, 9, 10)]
    assert outcomes == ["running"] * 5 + ["stalled"]


def test_failures_that_only_vary_run_out_of_patience_and_a_first_pass_renews_it():
    loop = loop_of({"tests": "x"}, ran("a", "one"), patience=2)
    beats = [ran("b", "one"), ran("c", "two"), ran("d", "one"), ran("e", "one", "two")]
    assert [loop.beat([result]) for result in beats] == ["running"] * 3 + ["stalled"]


def test_patience_does_not_apply_to_results_that_cannot_be_ranked():
    loop = loop_of("x", ran("a"), patience=1)
    assert [loop.beat([ran(message)]) for message in "bcd"] == ["running"] * 3
