"""What a run leaves for people, apart from any flow."""

import pytest

from donewhen.agents.action import Action
from donewhen.flows.events import announce_regressions
from donewhen.report.beats import LONGEST_PATCH, as_markdown
from donewhen.report.markdown import with_narrow_tables
from donewhen.report.markup import escaped
from donewhen.result import RequirementResult, Result
from donewhen.state.loop.cursor import Beat
from donewhen.tasks.publish import artifact_key
from support import Project, ended


def test_a_beats_patch_is_masked_and_then_cut(repo, monkeypatch):
    audit = repo.goal({"file": "out"}).after("true")
    monkeypatch.setenv("MY_TOKEN", "made-up-secret")
    patch = b"+" * (LONGEST_PATCH - 10) + b"made-up-secret\n" * 100
    shown = as_markdown(Beat(1, files=("a",), changed=1), Action("1", "a", message="made-up-secret"), audit, patch)
    assert "made-up" not in shown and "cut at 50,000 bytes" in shown and "out does not exist" in shown
    assert len(shown) < LONGEST_PATCH + 1000


@pytest.mark.served
def test_a_broken_requirement_keeps_its_date_and_its_last_proved_tree(repo):
    def audited(status, tree):
        row = RequirementResult(id="r", status=status, required=True, owner="", evidence="", next_action="")
        result = Result(goal="g", outcome="unproved", reason="", tree=tree, requirements=[row])
        return announce_regressions(store, result, None, None).reason

    with repo.goal({"file": "out"}).store() as store:
        assert audited("proved", "good") == ""
        assert "on the tree good" in (first := audited("missing", "bad"))
        assert audited("missing", "worse") == first


@pytest.mark.served
def test_the_first_audit_after_a_loops_proof_knows_of_that_proof(repo):
    proved = ended(repo.goal({"file": "out"}, agent="echo a > out").run(), "proved")
    repo.sh("rm out")
    broken = ended(repo.audit(), "unproved")
    with repo.store() as store:
        store.load()
        first = announce_regressions(store, broken, None, None).reason
        assert "r has been broken since" in first and f"last proved on the tree {proved.tree[:10]}" in first


@pytest.mark.served
def test_every_broken_requirement_says_since_when(repo):
    def audited(status):
        facts = {"status": status, "required": True, "owner": "", "evidence": "", "next_action": ""}
        rows = [RequirementResult(id=f"r{n}", **facts) for n in range(7)]
        result = Result(goal="g", outcome="unproved", reason="", tree="t", requirements=rows)
        return announce_regressions(store, result, None, None).reason

    with repo.goal({"file": "out"}).store() as store:
        audited("proved")
        assert audited("missing").count("has been broken since") == 7


def test_a_long_word_can_break_in_a_table_but_not_inside_an_escape():
    word = escaped("a<b*" * 20)
    row, paragraph = with_narrow_tables(f"| {word} |\n{word}").splitlines()
    pieces = row.strip("| ").split("\u200b")
    assert "".join(pieces) == paragraph == word and set(pieces[:-1]) == {escaped("a<b*" * 3)}


def test_goals_with_no_id_have_artifacts_of_their_own(tmp_path):
    def key(folder, fields=""):
        project = Project(tmp_path / folder)
        project.write({"goal.yaml": f"{fields}objective: Do it\nrequirements: [{{id: r, checks: [{{file: out}}]}}]"})
        return artifact_key("audit", project.reader())

    assert key("a") != key("b") and key("c").startswith("audit-goal-work-")
    assert (key("d", "id: goal\n"), key("e", "id: My_shop\n")) == ("audit-goal", "audit-my-shop")


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("See https://a.example/_b_?c=*&d.", "See `https://a.example/_b_?c=*&d`."),
        ("(www.a.example/~b) _c_", r"(`www.a.example/~b`) \_c\_"),
        ("http://a.example/b|`<c>", r"`http://a.example/b`\|\`&lt;c&gt;"),
    ],
)
def test_a_url_is_shown_as_code_so_that_it_needs_no_backslashes(words, shown):
    assert escaped(words) == shown
