"""report.html, and what `land` keeps. The state is made by hand, so no server is needed."""

import contextlib
import re
from dataclasses import replace
from pathlib import Path

import pytest

from donewhen.agents.action import Action
from donewhen.flows.land import keep_the_evidence, what_has_changed
from donewhen.flows.page import leaving_a_page
from donewhen.flows.run import Run
from donewhen.goal.checks.base import Verdict
from donewhen.goal.load import load
from donewhen.proof.baseline.baseline import Baseline
from donewhen.proof.examination import Examination
from donewhen.proof.rows import Row
from donewhen.report import folder
from donewhen.report.page import content, diffs, html
from donewhen.result import RequirementResult, Result, TaskResult
from donewhen.state.loop.cursor import Cursor, Decision, Effort, LastAudit
from donewhen.state.loop.evidence import absorb
from donewhen.state.sites import checkout
from donewhen.state.sites.base import Work
from donewhen.state.sites.landing import Landing
from shipping import at_work

EXAM = Examination(tests={"test_blind": "test_exam.py"}, remarks="A remark").with_files({"test_exam.py": b"ANSWER\n"})


def page_after(project, script, error=None, **cursor):
    """Return the page of a run in which `script` has run, and that has left these values in the cursor."""
    state = project.reader()
    with state.workspace() as workspace:
        state.baseline = Baseline.take(state.file, workspace, workspace.survey(), ())
        with pytest.raises(type(error)) if error else contextlib.nullcontext(), leaving_a_page(state, workspace):
            project.sh(script)
            state.cursor = replace(state.cursor, **{"decision": Decision("stalled", "nothing new")} | cursor)
            if error:
                raise error
    return (state.file.reports / folder.PAGE).read_text()


@pytest.fixture
def goal(repo):
    return repo.goal({"file": "out"})


def test_it_opens_with_what_needs_a_person(goal):
    page = page_after(goal, "echo new > out; rm README.md")
    order = [page.index(words) for words in ("donewhen resume --guidance", "deleted: README.md", "<ins>+new")]
    assert order == sorted(order)


def test_an_interrupted_run_leaves_one(goal):
    assert ">donewhen run<" in page_after(goal, "true", KeyboardInterrupt(), decision=Decision("interrupted"))


def test_an_error_after_a_proof_is_not_shown_as_proved(goal):
    page = page_after(goal, "true", OSError("the disk is full"), decision=Decision("proved"))
    assert "<title>g: error" in page and "the disk is full" in page


def test_a_failure_to_write_it_raises_nothing_and_leaves_no_older_page(goal, monkeypatch):
    page_after(goal, "true")
    monkeypatch.setattr(html, "render", lambda page: 1 / 0)
    with pytest.raises(FileNotFoundError, match=folder.PAGE):
        page_after(goal, "true")


def test_text_stays_text_and_secrets_are_masked(goal, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "made<up>secret")
    words = "<img src=x> made<up>secret"
    page = page_after(
        goal,
        f"echo '{words}' > '<img>'; echo PASSWORD=hunter2 > .env",
        decision=Decision("stalled", words),
        effort=Effort(action=Action("1", "a", account=words)),
    )
    assert "<img" not in page and "&lt;img src=x&gt; ***" in page
    assert "made&lt;up" not in page and "hunter2" not in page


@pytest.mark.parametrize("row_id", ["r", "task", "tasks"])
def test_hidden_checks_stay_hidden(repo, row_id):
    hidden = {"command": "sh held/out.sh", "hidden": True}
    if row_id == "r":
        repo.goal(hidden)
    else:
        repo.goal({"file": "out"}, agent="true", tasks=[{"id": "a", "objective": "A", "checks": [hidden]}])
    row = RequirementResult(id=row_id, status="weak", required=True, owner="", evidence="wants 42x", next_action="")
    audit = LastAudit(requirements=(row,))
    page = page_after(repo, "mkdir held; echo 43x > held/out.sh", last_audit=audit, effort=Effort(iteration=1))
    assert "hidden check" in page and not any(words in page for words in ("42x", "43x", "out.sh"))
    assert "out.sh" not in (repo.root / ".donewhen/g" / folder.CHANGED_FILES).read_text()


def test_the_examiners_tests_are_named_only_once_the_work_is_finished(goal):
    unfinished = page_after(goal, "true", examination=EXAM)
    finished = page_after(goal, "true", examination=EXAM, decision=Decision("proved"))
    assert "test_blind" not in unfinished and "A remark" not in unfinished
    assert "test_blind" in finished and "A remark" in finished and "ANSWER" not in finished


def test_what_the_examiner_caught_is_read_from_the_beats(goal):
    row = Row.built_in("examination", "", Verdict("contradicted", "1 test failed: test_a (b)"))
    audit = replace(goal.after("touch out"), rows=(row,))
    model = load(goal.goal_file).goal
    cursor, _ = absorb(Cursor.new(model).start_action(Action("1", "a", failure=None, message="Done.")), audit, model)
    assert content.Piece("", "", cursor=cursor).caught == [(1, "1 test failed: test_a (b)")]


def test_a_large_diff_is_cut_and_says_how_to_see_the_rest(goal):
    page = page_after(goal, f"seq 100000 > README.md; for n in $(seq {diffs.MOST_FILES + 9}); do seq 999 > $n; done")
    assert len(page) < 1_000_000 and "+100000" in page
    assert "10 more files did not fit" in page and ">donewhen diff<" in page


def test_a_folder_of_generated_files_does_not_crowd_out_the_rest(goal):
    generate = f"for n in $(seq {diffs.MOST_FILES + 1}); do mkdir -p data/$n; echo > data/$n/rows; done"
    assert "<ins>+by hand" in page_after(goal, f"{generate}; mkdir src; echo by hand > src/new.py")


def test_each_task_that_waits_has_its_command():
    tasks = [
        TaskResult(id="1", title="A", status="stopped", cause="runs", beats=3),
        *(TaskResult(id=id, title="B", status="unsigned") for id in "23"),
    ]
    needs = content.needs_of(Result(goal="g", outcome="interrupted", reason="", tasks=tasks), Path("g.yaml"))
    assert [need.commands for need in needs] == [
        ["donewhen run g.yaml"],
        ["donewhen resume g.yaml --task 1 --runs 6"],
        ["donewhen signoff g.yaml 2 3"],
    ]


def test_landing_keeps_the_evidence_and_says_what_has_changed(repo):
    with at_work(repo, "true") as (site, workspace):
        state = repo.reader()
        state.baseline = Baseline.take(site.file, workspace, workspace.survey(), ())
        state.cursor = replace(state.cursor, decision=Decision("proved"), examination=EXAM)
        repo.sh(f"git checkout -qb other; cd {workspace.root}; seq 999 > requirements.txt")
        (folder.made(site.file) / "completion-audit.md").write_text("The audit")
        (site.file.reports / "link.md").symlink_to(repo.root / "README.md")
        site.ship(workspace, Work(workspace.survey().whole, "The work"), None)
        with checkout.whole_repository(site.users, checkout.repository_of(site.users)) as users:
            landing = Landing(users, site, None)
            landing.carry_out()
        note = checkout.Landed("g", "", site.users.goal.meaning, landing.before, landing.commit)
        checkout.note_landing(site.users, note)
        keep_the_evidence(Run(site.file, state, workspace, None, None), site)
        said = "\n".join(what_has_changed(site, landing))
    assert all(words in said for words in ("1 added", "began on the branch main", "-r requirements.txt"))
    kept = repo.read(".donewhen/g")
    assert kept["completion-audit.md"] == b"The audit" and "link.md" not in kept
    commands = re.findall('class="command">(.*?)<', kept[folder.PAGE].decode())
    assert "+999" in repo.sh("\n".join(commands)) and (repo.root / "test_exam.py").exists()
