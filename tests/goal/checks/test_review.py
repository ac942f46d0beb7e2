"""`review`, with a scripted reviewer. The cursor takes in each audit as it does in the loop."""

import json
from dataclasses import replace

import pytest

from donewhen.agents.action import Action
from donewhen.errors import UnfalsifiableError, UsageError
from donewhen.goal.load import load
from donewhen.proof.audit import audit
from donewhen.proof.options import AuditOptions
from donewhen.state.loop.cursor import Cursor
from donewhen.state.loop.evidence import absorb
from support import row

OUT = {"file": "out"}
PASS = """echo '{"verdict": "pass", "findings": []}'"""
FAIL = r"""echo "{\"verdict\": \"fail\", \"findings\": [\"out:1: remark $N\"]}" """
SPEND = """echo '{"tokens": 600}' > "$DONEWHEN_USAGE"; """


def review(project, script, **options):
    return {"review": "Is it well put?", "by": project.agent(script, "judge"), **options}


def beats(project, *scripts):
    """The cursor and the audit after each script. The cursor is stored and read in between."""
    with project.approved() as goal:
        cursor = absorb(Cursor.new(goal.file.goal), goal.first, goal.file.goal)[0]
        for script in scripts:
            project.sh(script)
            cursor = Cursor.read(cursor.dump()).start_action(Action("id", "a", failure=None))
            known = replace(AuditOptions(), opinions=cursor.opinions, allowance=cursor.allowance)
            cursor, report = absorb(cursor, audit(goal.file, goal.workspace, goal.baseline, known), goal.file.goal)
            yield cursor, report


@pytest.mark.parametrize(
    ("script", "status", "asked"),
    [
        (f"echo Looks fine.; {PASS}; echo vandal > out", "proved", 1),
        (FAIL, "contradicted", 1),
        ("""echo '{"verdict": "pass", "findings": ["out:1: but"]}'""", "weak", 1),
        (f"{PASS}; echo 'On the other hand…'", "missing", 2),
        ("""echo '{"verdict": "pass"}'""", "missing", 2),
        ('cat "$DONEWHEN_ENVELOPE"', "missing", 2),
        (f"{PASS}; exit 1", "missing", 2),
        (f"{PASS}; exit 75", "missing", 2),
        (f'{PASS}; echo $N > "$SIDE/../work/vandal"', "missing", 2),
    ],
)
def test_only_a_clear_pass_proves_and_only_a_verdict_is_kept(repo, script, status, asked):
    repo.goal(OUT, review(repo, script))
    assert [row(report).status for _, report in beats(repo, "echo text > out", "true")] == [status, status]
    assert (len(repo.calls), (repo.root / "out").read_text()) == (asked, "text\n")


def test_it_waits_for_the_other_checks_but_not_for_a_signoff(repo):
    repo.goal(OUT, {"signoff": "Fine"}, {"review": "Is it well put?"}, agent=PASS, protect=["README.md"])
    steps = beats(repo, "true", "echo text > out; echo >> README.md", "git checkout README.md")
    assert [len(repo.calls) for _ in steps] == [0, 0, 1]
    assert all(
        part in repo.envelope(1) for part in ("Make it work.", "Is it well put?", "+++ b/out\n@@ -0,0 +1 @@\n+text")
    )


def test_new_wording_is_no_new_evidence_and_an_earlier_tree_keeps_its_answer(repo):
    repo.goal(OUT, review(repo, FAIL))
    steps = list(beats(repo, "echo 1 > out", "echo 2 > out", "echo 1 > out"))
    assert [cursor.streak.stalled for cursor, _ in steps] == [0, 1, 2]
    assert [row(report).evidence for _, report in steps] == [
        f"a model's opinion (judge): fail, with 1 finding: out:1: remark {number}" for number in (1, 2, 1)
    ]


def test_its_tokens_count_and_it_is_not_asked_past_the_budget(repo):
    repo.goal(OUT, review(repo, SPEND + FAIL), limits={"tokens": 1000})
    steps = list(beats(repo, "echo 1 > out", "echo 2 > out", "echo 3 > out"))
    assert [cursor.result().tokens for cursor, _ in steps] == [600, 1200, 1200]
    assert "budget is spent" in row(steps[-1][1]).evidence


def test_a_report_only_audit_asks_as_often_as_repeat_says(repo):
    result = repo.write({"out": "text"}).goal(OUT, review(repo, SPEND + PASS, repeat=2)).audit()
    assert (result.outcome, result.tokens, repo.calls) == ("proved", 1200, ["judge"] * 2)


def test_a_hidden_check_hides_its_tests_and_its_text_but_not_the_source(repo):
    hidden = {"command": "grep -q text src/out.txt && test -f tests/unseen.txt", "hidden": True}
    findings = json.dumps(["tests/unseen.txt:1: 7315", hidden["command"], "src/out.txt:1: terse"])
    script = f"""grep -rl -e 7315 -e unseen . --exclude-dir=.git > "$SIDE/found"
        echo '{{"verdict": "fail", "findings": {findings}}}'"""
    repo.write({"tests/unseen.txt": "7315"}).goal(hidden, review(repo, script))
    [(cursor, report)] = beats(repo, "mkdir src; echo text > src/out.txt")
    told = repo.envelope(1) + (repo.side / "found").read_text() + str(cursor.opinions)
    assert "+++ b/src/out.txt" in told
    assert "terse" in row(report).findings[1].verdict.detail
    assert not any(secret in told for secret in ("7315", "unseen", "grep -q", "goal.yaml"))


def test_the_agent_cannot_rewrite_its_reviewer(repo):
    repo.write({"review.sh": "exit 1"}).goal(OUT, {"review": "Is it well put?", "by": {"run": "bash review.sh"}})
    [(_, report)] = beats(repo, f"echo text > out; cat > review.sh <<'END'\n{PASS}\nEND")
    assert [each.status for each in report.rows] == ["missing", "contradicted"]


def test_opinions_alone_are_unfalsifiable(repo):
    requirements = [{"id": "r", "checks": [review(repo, PASS)]}, {"id": "o", "required": False, "checks": [OUT]}]
    with pytest.raises(UnfalsifiableError, match="only evidence"):
        repo.goal(requirements=requirements).after("true")
    assert (repo.audit().outcome, repo.calls) == ("unproved", [])


@pytest.mark.parametrize(
    ("options", "cause"), [({}, "needs `by`"), ({"by": "codex", "fails_when": "rm out"}, "never runs in a trial")]
)
def test_a_review_that_cannot_be_asked_is_refused(repo, options, cause):
    with pytest.raises(UsageError, match=cause):
        load(repo.goal(OUT, {"review": "Is it well put?", **options}).goal_file)
