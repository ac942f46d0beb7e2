"""Draining, end to end."""

import os
import tempfile
from pathlib import Path

import pytest

from donewhen.errors import UsageError
from donewhen.state.inbox.position import Position
from support import RECORD, ended, row

pytestmark = [pytest.mark.served, pytest.mark.slow]

READ = 'find "$DONEWHEN_SNAPSHOT" -type f | sort | xargs cat | tee -a "$SIDE/read" > out'
SAY = f"echo '{RECORD}'"
ITEMS = {"1": b"one\n", "sub/2": b"two\n"}


def analyser(project, script, inbox="in", **limits):
    return project.goal({"file": "out"}, agent=script, inbox=inbox, limits={"runs": 1} | limits)


@pytest.fixture
def spool(repo):
    return repo.write({f"in/{name}": content for name, content in ITEMS.items()})


def counts(result):
    return result.outcome, result.acknowledged, result.pending


@pytest.mark.parametrize(
    ("script", "open_row"),
    [
        ("echo cannot read input", "action"),
        (SAY, "r"),
        (f"{READ}; {SAY}; exit 1", "action"),
        (f'{READ}; echo > "$DONEWHEN_SNAPSHOT/extra"; {SAY}', "action"),
        ("git clean -qfdx -e goal.yaml", "r"),
    ],
)
def test_without_proof_the_input_stays_pending(spool, script, open_row):
    result = analyser(spool.write({"out": "from last time"}), script).drain()
    assert counts(result) == ("exhausted", 0, 2) and row(result, open_row).status != "proved"
    assert spool.read("in") == ITEMS


def test_only_the_snapshot_is_acknowledged_and_each_drain_has_its_own_budget(spool):
    late = "[ $N != 1 ] || { echo three > in/3; echo more >> in/1; }"
    analyser(spool.write({"in/4.part": "x", "in/.dot/5": "x"}), f"{READ}; {late}; {SAY}")
    assert [counts(spool.drain()) for _ in range(3)] == [("proved", 1, 2), ("proved", 2, 0), ("idle", 0, 0)]
    assert sorted(spool.read("in.archive").values()) == [b"one\nmore\n", b"three\n", b"two\n"]
    assert sorted(spool.read("in")) == [".dot/5", "4.part"]
    assert sorted(os.listdir(spool.root / ".donewhen/g/beats")) == ["1", "2"]


def test_a_later_action_gets_a_whole_copy_and_must_do_all_the_work_itself(spool):
    script = f'case $N in 1) {READ}; rm "$DONEWHEN_SNAPSHOT/1";; 2) {SAY};; 3) {READ}; {SAY};; esac'
    assert ended(analyser(spool, script, runs=3).drain(), "proved").iteration == 3
    assert (spool.root / "out").read_text() == "one\ntwo\n"


def test_git_clean_loses_no_item_beyond_the_batch(spool):
    result = analyser(spool, f"git clean -qfd -e goal.yaml; {READ}; {SAY}", {"path": "in", "batch": 1}).drain()
    assert counts(result) == ("proved", 1, 1)
    assert sorted([*spool.read("in").values(), *spool.read("in.archive").values()]) == sorted(ITEMS.values())


def test_an_archive_on_another_file_system(spool):
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == spool.root.stat().st_dev:
        pytest.skip("needs /dev/shm as a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as archive:
        assert counts(analyser(spool, f"{READ}; {SAY}", {"path": "in", "archive": archive}).drain()) == ("proved", 2, 0)
        assert spool.read(next(Path(archive).iterdir())) == ITEMS


def test_lines_that_a_failed_drain_took_outlive_a_rotation(repo):
    analyser(repo.write({"log": "a\nb\nhal"}), f"[ $N = 1 ] && exit 1; {READ}; {SAY}", "log")
    assert counts(repo.drain()) == ("exhausted", 0, 2)
    assert counts(repo.write({"log": "c\nd\ne\nf"}).drain()) == ("proved", 5, 0)
    assert (repo.side / "read").read_text() == "a\nb\nc\nd\ne\n"


def test_a_poison_item_is_cornered_and_named(spool):
    script = f'grep -rq two "$DONEWHEN_SNAPSHOT" && exit 1; {READ}; {SAY}'
    analyser(spool, script, {"path": "in", "set_aside": "bad"})
    results = [spool.drain() for _ in range(4)]
    assert results[-1].outcome == "idle" and any("`sub/2` failed alone" in result.reason for result in results)
    assert (list(spool.read("bad").values()), (spool.side / "read").read_text()) == ([b"two\n"], "one\n")


def test_items_that_keep_failing_stop_costing_until_resume(spool):
    analyser(spool, f"[ $N -lt 3 ] && exit 1; {READ}; {SAY}", stall=2)
    assert [spool.drain().outcome for _ in range(4)] == ["exhausted", "exhausted", "escalated", "escalated"]
    assert len(spool.calls) == 2
    assert spool.json("resume", code=0)["acknowledged"] == 2


def test_an_inbox_that_does_not_exist_gets_a_warning(repo):
    assert "does not exist" in analyser(repo, "true").cli("drain", "--yes", code=0).stderr
    assert not repo.calls


def test_a_file_that_cannot_be_cut_into_lines_is_named(repo):
    analyser(repo.write({"log": "a\nb\n".encode("utf-16")}), "true", "log")
    with pytest.raises(UsageError, match="UTF-16"):
        repo.drain()


@pytest.mark.parametrize("inbox", ["in", "log"])
def test_resetting_a_cursor_that_cannot_be_read_loses_no_input(spool, inbox):
    with analyser(spool.write({"log": "a\n"}), "true", inbox).store() as store:
        position = Position().at(spool.root / inbox)
        store.inbox(position).take(position, None)
        store.api.save(store.name("cursor-"), None, cursor={"format": 2}, baseline={})
        spool.sh(f"rm -r {inbox}")
        store.reset(print)
    kept = [path.read_bytes() for path in store.home.parent.glob("*.spool")]
    assert spool.read("in") == ITEMS and kept == ([b"a\n"] if inbox == "log" else [])


def test_a_drain_that_waits_for_a_sign_off_goes_on_with_the_same_work_and_the_same_items(spool):
    checks = [{"file": "out"}, 'grep -q "$DONEWHEN_SNAPSHOT_ID" out']
    rows = [{"id": "r", "checks": checks}, {"id": "review", "checks": [{"signoff": "Read"}]}]
    agent = f'echo "$DONEWHEN_SNAPSHOT_ID $N" > out; {SAY}'
    spool.goal(requirements=rows, agent=agent, inbox={"path": "in", "set_aside": "bad", "batch": 1})
    assert [counts(spool.drain()) for _ in "12"] == [("escalated", 0, 2)] * 2
    with spool.store() as store:
        store.sign("review", ["Read"], "Ann", store.status().tree)
    assert (counts(spool.drain()), len(spool.calls)) == (("proved", 1, 1), 1)
    assert (counts(spool.drain()), len(spool.calls)) == (("escalated", 0, 1), 2)
