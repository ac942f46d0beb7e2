"""What release 062aa82 stored opens whole, and its goals go on with no new approval."""

import json

import pytest
from state import released

from donewhen.proof.baseline.baseline import Baseline
from donewhen.state.formats import upgraded
from donewhen.state.loop.cursor import Cursor
from support import FIX, RECORD, REPOSITORY, ended, row

RECORDED = (REPOSITORY / "tests/data/released-062aa82.json").read_text()
STOPPED = json.loads((REPOSITORY / "tests/data/cursor-format-1.json").read_text())


def left_by_the_release(project, lay_out):
    """Returns the cursor as it was stored."""
    with lay_out(project).store() as store:
        text = RECORDED.replace("@KEY@", store.key).replace("@FOLDER@", str(project.side.parent))
        stored = json.loads(text)[lay_out.__name__]
        for name, content in stored["home"].items():
            (store.home / name).parent.mkdir(parents=True, exist_ok=True)
            (store.home / name).write_text(content)
        for name, value in stored["variables"].items():
            if "signoff" in name:
                store.api.create(name, value)
        newest = stored["variables"][max(name for name in stored["variables"] if "cursor" in name)]
        parts = {part: stored["artifacts"][id] for part, id in newest["parts"].items()}
        store.api.save(store.name("cursor-"), None, **parts)
    return parts["cursor"]


@pytest.mark.served
def test_a_goal_in_mid_beat_goes_on_and_an_old_failure_is_no_new_evidence(plain):
    old = left_by_the_release(plain, released.in_a_loop)
    plain.agent("echo BLOCKED: later")
    stopped = ended(plain.run(approve=False), "escalated")
    assert (stopped.iteration, stopped.tokens, stopped.tree) == (3, 7, old["tree"])
    assert "Beat 1, a: afterwards" in plain.envelope(1) and "change your approach" in plain.envelope(1)
    with plain.store() as store:
        store.load()
    assert set(store.cursor.effort.seen) == set(old["seen"])
    assert store.cursor.effort.failures == {key: tuple(failure) for key, failure in old["failures"].items()}
    plain.agent(FIX)
    assert "signed for this tree" in row(ended(plain.run(approve=False, runs=9), "proved"), "review").evidence


@pytest.mark.served
def test_a_drain_that_was_killed_loses_no_item(plain):
    left_by_the_release(plain, released.in_a_drain)
    plain.sh("rm in/1")
    plain.agent(f"echo a > out; echo '{RECORD}'")
    assert ended(plain.flow("drain_inbox"), "proved").acknowledged == 2
    assert sorted(plain.read("in.archive").values()) == [b"one\n", b"two\n"]


def leaves(value, name=""):
    if not isinstance(value, dict):
        return [(name, json.dumps(value))]
    return [leaf for key, inner in value.items() for leaf in leaves(inner, key)]


def test_no_field_of_format_1_is_lost():
    cursor = Cursor.read(upgraded(STOPPED["cursor"]))
    lost = dict(set(leaves(STOPPED["cursor"])) - set(leaves(cursor.dump())))
    assert lost.keys() == {"format", "contract", "tried"}
    assert cursor.contract.meaning == STOPPED["cursor"]["contract"]
    assert [(beat.number, beat.summary) for beat in cursor.beats] == list(enumerate(STOPPED["cursor"]["tried"], 1))
    assert (cursor.result().iteration, cursor.result().tokens, cursor.budget.runs) == (2, 200, 2)
    assert set(leaves(STOPPED["baseline"])) <= set(leaves(Baseline.read(STOPPED["baseline"]).dump()))


def test_fields_of_a_later_release_survive_a_save():
    stored = upgraded(STOPPED["cursor"]) | {"later": [1]}
    for part in (stored["effort"], stored["contract"], stored["requests"], stored["beats"][0]):
        part["later"] = {"a": 1}
    saved = Cursor.read(stored).lift_stop("run").resume("advice", 3, 0).add_time(1).dump()
    assert saved["later"] == [1]
    assert [saved[name]["later"] for name in ("effort", "contract", "requests")] == [{"a": 1}] * 3
    assert saved["beats"][0]["later"] == {"a": 1}
