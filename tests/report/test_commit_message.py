"""The message of the commit that holds the work."""

from dataclasses import replace

import pytest

from donewhen.agents.action import Action
from donewhen.goal.model import Goal
from donewhen.report import commit_message
from donewhen.report.commit_message import subject
from donewhen.state.loop.cursor import Checklist, Cursor, Decision, Effort, LastAudit, TaskRecord

PROVED = Decision("proved")


def message(objective="Mend add()", account="", decision=PROVED, failure=None, **fields):
    goal = Goal(id="g", objective=objective, requirements=[{"id": "r", "checks": [{"file": "out"}]}])
    effort = Effort(iteration=1, action=Action("1", "a", failure=failure, account=account))
    cursor = replace(Cursor.new(goal), effort=effort, decision=decision, last_audit=LastAudit(basis="checked"))
    return commit_message.of(goal, None, replace(cursor, **fields))


@pytest.mark.parametrize(
    ("objective", "wanted"),
    [
        ("# Query helpers\n\nAdd them.", "Query helpers"),
        ("---\n- **Mend** `C#` parsing", "Mend `C#` parsing"),
        ("word " * 13 + "`a_long_function_name()` too", "word " * 12 + "word…"),
        ("fixup! Port it to C#", "Port it to C#"),
        ("###", "Work on a goal"),
        ("字" * 100, "字" * 71 + "…"),
    ],
)
def test_a_subject_is_one_plain_line_cut_between_words(objective, wanted):
    assert subject(objective) == wanted


def test_it_is_the_objective_the_account_and_the_basis():
    assert message("# Mend add()\n\nIt subtracts.", "The sign was wrong.").split("\n\n") == [
        "Mend add()",
        "It subtracts.",
        "The sign was wrong.",
        "Basis: checked (an approved check fails before the change and passes after it).",
    ]


def test_a_line_that_is_cut_in_the_subject_stands_whole_in_the_body():
    title, body, _ = message("word " * 30).split("\n\n")
    assert len(title) <= 72 and body.split() == ["word"] * 30


def test_prose_is_wrapped_and_code_is_not():
    code = "call(" + "argument, " * 10 + ")"
    body = message(account=f"## Done\n- {'word ' * 20}\n```py\n# why\n{code}\n```").split("\n")
    assert body[2:7] == ["Done", "- " + "word " * 13 + "word", "  " + "word " * 5 + "word", "    # why", f"    {code}"]


def test_git_keeps_every_line(repo):
    written = message(account="#12 is mended.\n---\ndiff -u shows it.")
    (repo.side / "message").write_text(written + "\n")
    assert repo.sh('git stripspace --strip-comments < "$SIDE/message"').strip() == written
    assert "#12" in written and "\n---" not in written and "\ndiff -" not in written


def test_unproved_work_says_so_and_leaves_out_the_words_of_a_failed_action():
    written = message("word " * 14, "Out of credit", Decision("stalled", "nothing new"), failure="exit 1")
    assert written.startswith("Unproved: word") and len(written.split("\n")[0]) <= 72
    assert written.endswith("It stopped as stalled: nothing new.") and "credit" not in written


def test_work_that_waits_for_a_signature_claims_no_proof():
    assert message(decision=Decision("escalated", cause="unsigned")).endswith("for a person to read and sign.")


def test_a_list_speaks_of_signatures_only_if_it_has_some():
    def last_commit(basis):
        return message(effort=Effort(), checklist=Checklist({"k": TaskRecord("proved", basis=basis)}))

    assert last_commit("signed").startswith("Tick the tasks that were signed")
    assert "signed" not in last_commit("tested")


def test_secrets_are_masked(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "made-up-secret")
    assert "made-up" not in message("Use made-up-secret", "I used made-up-secret")
