"""The few lines and the tables that sum work up."""

from donewhen.goal.model import Goal
from donewhen.report import changed_files, markdown
from donewhen.result import RequirementResult, Result, TaskResult


def test_files_are_counted_and_the_deleted_and_the_new_are_named():
    diff = {f"docs/old/{n}.md": "D" for n in range(30)} | {"LICENSE": "D", ".bashrc": "A", "a.py": "M", "b": "T"}
    assert changed_files.summary(diff) == [
        "files: 1 added, 2 changed, 31 deleted",
        "  deleted: 30 in docs/old/, LICENSE",
        "  added: .bashrc",
    ]


def test_a_files_name_cannot_start_a_line():
    assert changed_files.summary({"a\nnext: b\x1b[2J": "A"})[1] == "  added: a next: b"


def test_a_changed_manifest_comes_with_the_command_that_installs_it(tmp_path):
    (tmp_path / "package.json").write_text("{}")
    assert changed_files.to_install(["index.js"], tmp_path, None) == []
    assert "install: npm install" in changed_files.to_install(["package.json"], tmp_path, None)[0]
    assert changed_files.to_install(["package.json"], tmp_path, "make deps")[0].endswith(": make deps")
    assert changed_files.to_install(["web/package.json"], tmp_path, None)[0].endswith("to install.")


def table(**fields):
    row = {"id": "r", "status": "weak", "required": True, "owner": "agent", "evidence": "", "next_action": "Mend it."}
    rows = [RequirementResult(**row | fields)]
    return markdown.status_table(Result(goal="g", outcome="unproved", reason="", requirements=rows))


def test_only_a_person_is_named_as_an_owner():
    assert "agent" not in table() and "Mend it." in table()
    assert "| ana |" in table(owner="ana")


def test_a_table_has_no_asides():
    assert "| 2 passed; worth a look: a.py |" in table(evidence="2 passed; no canary was tried, as; worth a look: a.py")


def test_a_lists_report_gives_each_tasks_basis():
    tasks = [
        TaskResult(id="1", title="Code", status="proved", basis="examined"),
        TaskResult(id="2", title="Prose", status="proved", basis="signed"),
        TaskResult(id="3", title="More", status="unsigned"),
    ]
    goal = Goal(id="g", objective="Do it", requirements=[{"id": "r", "checks": [{"file": "out"}]}])
    report = markdown.list_report(goal, Result(goal="g", outcome="escalated", reason="", tasks=tasks), [])
    assert all(cells in report for cells in ("Code | examined", "Prose | signed", "More | unsigned", "**1 signed**"))
    assert "proved" not in report
    done = Result(goal="g", outcome="proved", reason="every task is proved", tasks=tasks[:2])
    assert "task is proved" not in markdown.list_report(goal, done, [])
