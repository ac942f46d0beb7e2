"""What makes a task the same task, and how its box is ticked."""

import pytest

from donewhen.goal import task_file, task_goals
from donewhen.goal.load import load


def read(project, text, name="tasks.md"):
    file = load(project.write({name: text}).goal("true", tasks=name).goal_file)
    return file, task_file.read_tasks(file)


def test_a_task_keeps_its_key_when_another_is_inserted_or_it_is_ticked(plain):
    _, before = read(plain, "- [ ] One\n")
    _, after = read(plain, "- [ ] Zero\n- [x] One\n")
    (key,) = before
    assert (after[key].id, after[key].asked) == ("2", before[key].asked)


def test_a_namesake_under_another_heading_is_another_task(plain):
    _, before = read(plain, "## Refunds\n- [ ] Write the docs\n")
    _, after = read(plain, "## Loans\n- [ ] Write the docs\n\n## Refunds\n- [x] Write the docs\n")
    assert [key in before for key in after] == [False, True]


@pytest.mark.parametrize(
    ("edited", "said"),
    [
        ("- [x] One\n- [ ] Two\n", []),
        ("Some words.\n\n- [ ] One\n- [ ] Two\n", []),
        ("- [ ] One\n- [x] Two\n", ["`Two` was ticked"]),
        ("- [x] One\n  - [ ] more\n- [ ] Two\n", ["`One` was changed"]),
        ("- [ ] Two\n- [ ] One\n", ["its order was changed"]),
        ("- [ ] One\n", ["`Two` was removed"]),
    ],
)
def test_only_our_own_ticks_and_prose_need_no_approval(plain, edited, said):
    _, approved = read(plain, "- [ ] One\n- [ ] Two\n")
    assert task_file.differences(approved, read(plain, edited)[1], list(approved)[:1]) == said


@pytest.mark.parametrize(
    ("edited", "ticked"),
    [
        ("- [x] One, and more\n", [False]),
        ("- [ ] One\n- [x] One\n", [False, False]),
        ("- [x] One\n- [x] Done by hand\n", [False, True]),
    ],
)
def test_our_tick_is_never_approved_as_a_persons(plain, edited, ticked):
    _, approved = read(plain, "- [ ] One\n")
    assert [task.ticked for task in task_file.to_approve(approved, read(plain, edited)[1], approved).values()] == ticked


def test_a_task_that_has_grown_is_not_ticked(plain):
    _, approved = read(plain, "- [ ] One\n- [ ] Two\n")
    file, _ = read(plain, "- [ ] One\n  - [ ] more\n- [ ] Two\n")
    task_file.set_ticks(file, approved, dict.fromkeys(approved, True))
    assert (plain.root / "tasks.md").read_text() == "- [ ] One\n  - [ ] more\n- [x] Two\n"


def test_ticks_are_carried_to_a_list_that_has_been_extended():
    ours, theirs = b"- [ ] Zero\r\n- [ ] One\r\n- [ ] Two\r\n", b"- [x] One\n"
    assert task_file.with_ticks_of("tasks.md", ours, theirs, "") == b"- [ ] Zero\r\n- [x] One\r\n- [ ] Two\r\n"


def test_the_stored_task_is_masked_and_the_agents_is_not(plain, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    file, tasks = read(plain, "- [ ] Add postgres\n")
    ((key, task),) = tasks.items()
    assert "postgres" not in repr(task.masked())
    assert task_file.as_written(file, key, task.masked()).title == "Add postgres"


def test_a_tasks_objective_names_its_list_its_headings_and_the_documents(plain):
    plain.write({"specs/spec.md": "Words.\n"})
    file, tasks = read(plain, "## Gift cards\n- [ ] One\n", "specs/tasks.md")
    ((key, task),) = tasks.items()
    objective = task_goals.for_a_task(file, key, task, ()).goal.objective
    assert all(words in objective for words in ("specs/tasks.md", "Gift cards", "specs/spec.md"))
    assert "plan.md" not in objective
