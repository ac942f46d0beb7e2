import pytest

from donewhen import Goal
from donewhen.errors import UsageError
from support import row


def test_the_last_number_on_stdout_is_held_to_the_bound(repo, monkeypatch):
    monkeypatch.setenv("X_KEY", "12345678")
    table = [
        ("echo 3 files, 12 errors", {"at_most": 12}, "proved", "it is 12"),
        ("echo 12; echo 1 >&2", {"at_most": 11}, "contradicted", "must be at most 11"),
        ("printf 'total: 1,234.5%%\\r\\n'", {"at_least": 1234, "at_most": "1,235"}, "proved", "1234.5"),
        ("echo drift -0.5", {"at_least": 0}, "contradicted", "-0.5"),
        ("echo build-7", {"at_least": 0}, "proved", "it is 7"),
        ("echo 81,5", {"at_most": 10}, "missing", "ambiguous"),
        ("cat README.md", {"at_most": 0}, "missing", "no number"),
        ("grep -c absent README.md", {"at_most": 0}, "proved", "it is 0"),
        ("cat absent | grep -c error", {"at_most": 0}, "contradicted", "exit 1"),
        ("echo 0; exit 2", {"at_most": 0}, "contradicted", "exit 2"),
        ("echo 3 files, 12345678", {"at_most": 10}, "contradicted", "must be at most 10"),
        ("echo epoch 1 loss: -Inf.", {"at_most": 2}, "contradicted", "not finite"),
        ("echo run 1 took NaNms", {"at_most": 2}, "contradicted", "not finite"),
        ("echo 1e999", {"at_least": 2}, "contradicted", "not finite"),
        ("echo nan, then 1 in inf.py for info", {"at_most": 2}, "proved", "it is 1"),
        ("echo score\N{MINUS SIGN}0.7", {"at_least": 0.5}, "contradicted", "-0.7"),
        ("echo \N{EN DASH}1e\N{MINUS SIGN}1", {"at_least": 0}, "contradicted", "-0.1"),
        ("echo 1", {"at_most": "baseline"}, "missing", "not known"),
    ]
    rows = [{"id": f"r{n}", "checks": [{"metric": command} | bounds]} for n, (command, bounds, *_) in enumerate(table)]
    for found, (command, _, status, said) in zip(repo.goal(requirements=rows).audit().requirements, table, strict=True):
        assert (command, found.status, said in found.evidence) == (command, status, True), found.evidence


def test_a_ratchet_holds_the_value_of_the_approval_or_of_the_base(repo):
    with repo.write({"n": "81.5%"}).goal({"metric": "cat n", "at_least": "baseline"}).commit().approved() as goal:
        for value, status in (("81.5", "proved"), ("81.4", "contradicted"), ("82", "proved")):
            assert row(goal.after(f"echo {value} > n")).status == status == row(repo.audit(base="HEAD")).status


@pytest.mark.parametrize(
    ("bound", "short", "enough"), [({"at_most": "50%"}, 50.5, 50), ({"at_least": "110 %"}, 109.9, 110)]
)
def test_a_bound_may_be_a_share_of_the_baseline(repo, bound, short, enough):
    with repo.write({"n": "100"}).goal({"metric": "cat n"} | bound).commit().approved() as goal:
        assert goal.file.goal.checks[0].demands_a_change
        assert "% of the baseline's 100" in row(goal.first).evidence
        assert [goal.after(f"echo {value} > n").basis for value in (short, enough)] == [None, "checked"]


@pytest.mark.parametrize(
    ("bounds", "said"),
    [({}, "needs a bound"), ({"at_most": "few"}, "not a bound"), ({"at_most": "-5%"}, "not a bound")],
)
def test_a_metric_needs_a_bound(plain, bounds, said):
    with pytest.raises(UsageError, match=said):
        Goal.load(plain.goal({"metric": "cat n"} | bounds).goal_file)
