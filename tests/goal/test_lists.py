import json
import random
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from donewhen.errors import UsageError
from donewhen.goal.lists import Task, in_running_order, most_at_once, parse, read, with_ticks

CHECKLIST = """\
# Shelf

- [x] Store books
- [ ] Lend a book
  to a reader
  - [ ] Refuse a second loan
  - Keep the date

## Später

- [ ] Show `[ ]` for a free book

```markdown
- [ ] An example
```

<!--
- [ ] An idea
-->
"""

SPEC_KIT = """\
---
description: Tasks
---
# Tasks: Shelf

## Phase 1: Setup

- [X] T001 Make the package

## Phase 2: User Story 1 - Lend a book (Priority: P1)

**Goal**: A clerk lends a book

### Tests

- [X] T002 [P] [US1] Test lend()

### Implementation

- [ ] T003 [US1] Add lend() (depends on T002)

---

## Phase N: Polish

- [ ] T004 Tidy up

## Notes

- [P] marks what may run side by side
- [ ] The template's samples are gone

### Phase 1 comes first
"""

KIRO = """\
# Implementation Plan

- [x] 1. Books
  - [x] 1.1 Store them
  - [ ]* 1.2 Test them

- [-] 2. Loans
- [~] 2.1 Store the due date
  - _Requirements: 1.2_

- [ ]* 2.2 Test leap years
  - [ ] In 2100

- [ ] 10. Fines
- [ ]* 3. Polish
- [ ] 4. Returns
"""

RALPHEX = """\
# Shelf

## Validation Commands

- `pytest -q` runs `tests/`
- ``echo `date` ``

### Task 1: Store books
- [x] Add `Book`
- [x] A box is written `- [ ]`

### Task 2a: Lend a book
- [ ] Add `lend()`

### Its tests
- [ ] Test it

### Iteration 3: Fines
- [ ] Add fine()

## Success criteria
- [ ] Readers are glad
"""


def story(name, priority, passes=False, **more):
    return {"id": name, "title": f"Story {name}", "priority": priority, "passes": passes} | more


def item(number, status="pending", **more):
    return {"id": number, "title": f"Task {number}", "status": status, "dependencies": []} | more


def ralph(*stories):
    return json.dumps({"description": "Lend books", "userStories": stories}, indent=2)


def task_master(*items):
    return json.dumps({"master": {"tasks": items, "metadata": {}}}, indent=2)


RALPH = ralph(
    story("b", 10), story("a", 2, acceptanceCriteria=['Says "passes": false', "Über 😀"]), story("c", 1, True)
)
TASK_MASTER = task_master(
    item(1, "done", priority="low"),
    item(2, "in-progress", testStrategy="Lend twice", subtasks=[item(1), item(2, "cancelled"), item(3, "done")]),
    item("3", priority="high", dependencies=["1", 4]),
    item(4, "cancelled"),
    item(5, "deferred"),
    item(6, dependencies=[5]),
    item(7, priority="critical", dependencies=["2.1"]),
)
SAMPLES = [CHECKLIST, SPEC_KIT, KIRO, RALPHEX, RALPH, TASK_MASTER]
NAMES = ["Markdown checklist", "Spec Kit", "Kiro", "ralphex", "Ralph", "Task Master"]


def tick(name, content, task_id, tag=""):
    return with_ticks(name, content, {task_id: True}, tag)


def parsed(text):
    return parse("list", text.encode())


def summary(text):
    return " ".join(task.id + "+" * task.ticked for task in parsed(text).tasks)


def changed_rows(text, task_id):
    after = tick("list", text.encode(), task_id).decode()
    return [new.strip() for old, new in zip(text.split("\n"), after.split("\n"), strict=True) if old != new]


@pytest.mark.parametrize(("text", "name"), list(zip(SAMPLES, NAMES, strict=True)), ids=NAMES)
def test_the_content_tells_the_format(text, name):
    assert parsed(text).format.startswith(name)


def test_a_checklist_has_a_task_for_each_outer_box():
    assert parsed(CHECKLIST).title == "Shelf"
    assert parsed(CHECKLIST).tasks == (
        Task("1", "Store books", "", True, headings=("Shelf",)),
        Task("2", "Lend a book to a reader", "- Refuse a second loan\n- Keep the date", headings=("Shelf",)),
        Task("3", "Show `[ ]` for a free book", headings=("Shelf", "Später")),
    )
    assert changed_rows(CHECKLIST, "2") == ["- [x] Lend a book", "- [x] Refuse a second loan"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. [ ] a\n  - [ ] nested\n2) [X] b", "1 2+"),
        ("- [ ] a\n\t\t- [ ] nested\n+\t[x]\tb", "1 2+"),
        ("- Group\n  - [ ] a\n  - [x] b\n- [x](https://example.com)", "1 2+"),
        ("# Plan\n\n\t- [ ] a\n\t- [x] b", "1 2+"),
        ("Write them so:\n\n    - [ ] example\n\n- [x] a", "1+"),
        ("---\n- [ ] a\n\n---\n- [x] b", "1 2+"),
        ("- [ ] a\n  ~~~\n  - [ ] example\n  ~~~\n- [x] b\r- [ ]c", "1 2+ 3"),
        ("- [ ] a\n-\xa0[x]\xa0b\n- [\xa0] c", "1 2+ 3"),
        ("- [x] a\n  - [ ] still open", "1"),
        ("- [ ] 1.5 GB is the limit\n- [ ] b", "1 2"),
        ("## 1. Setup\n- [x] 1.1 a\n- [ ] 1.2 b", "1.1+ 1.2"),
    ],
)
def test_boxes_as_people_write_them(text, expected):
    assert summary(text) == expected


def test_spec_kit_has_a_task_for_each_phase():
    listing = parsed(SPEC_KIT)
    assert (summary(SPEC_KIT), listing.title) == ("1+ 2 N", "Tasks: Shelf")
    assert listing.tasks[1].title == "User Story 1 - Lend a book (Priority: P1)"
    assert listing.tasks[1].details.startswith("**Goal**: A clerk lends a book\n")
    assert listing.tasks[1].details.endswith("\n- T003 [US1] Add lend() (depends on T002)")
    assert listing.left_out == ("No task holds the 1 open item under `Notes`.",)
    assert changed_rows(SPEC_KIT, "2") == ["- [X] T003 [US1] Add lend() (depends on T002)"]


def test_kiro_nests_by_number_and_asks_for_nothing_optional():
    listing = parsed(KIRO)
    assert (summary(KIRO), listing.left_out) == ("1+ 2 4 10", ("Task 3 is optional.",))
    assert "_Requirements: 1.2_\n- (optional) 2.2 Test leap years" in listing.tasks[1].details
    assert changed_rows(KIRO, "2") == ["- [x] 2. Loans", "- [x] 2.1 Store the due date"]


def test_ralphex_has_a_task_for_each_section_and_its_commands():
    assert (summary(RALPHEX), parsed(RALPHEX).commands) == ("1+ 2a 3", ("pytest -q", "echo `date`"))
    assert changed_rows(RALPHEX, "2a") == ["- [x] Add `lend()`", "- [x] Test it"]
    fenced = "## Validation Commands\n```sh\n# all\n$ make \\\ntest\n```\n### Task 1: a\n- [ ] `b`"
    assert parsed(fenced).commands == ("make test",)


STEPS = "- [ ] Write the test\n- [ ] See it fail\n"


@pytest.mark.parametrize(
    ("headings", "expected"),
    [
        (["## Task 1: a", "## Task 2: b", "## Success criteria"], "1 2"),
        (["### Task 1: a", "### Task N-1: b", "### Task N: c"], "1 N-1 N"),
        (["### Task 1: a", "### Task Final: b"], "1 Final"),
        (["## **Task 1 - a**", "## ✅ Task 2. b", "## Task 3 (later): c", "## TASK 4"], "1 2 3 4"),
        (["# Task 1: a", "## Its steps", "# Task 2: b"], "1 2"),
        (["## Iteration 1: a\n### Task 1: b", "#### Task 1.1: c", "### Task 2: d"], "1 2"),
        (["## Tasks\n### 1. a", "### 2. b", "## Notes"], "1 2"),
        (["# Task 7: a"], "1 2"),
        (["## Task list", "## Task 1 results"], "1 2 3 4"),
    ],
)
def test_a_heading_that_names_a_task_keeps_its_steps_together(headings, expected):
    assert summary("".join(f"{heading}\n{STEPS}" for heading in headings)) == expected


def test_a_second_level_task_ends_at_the_next_such_heading():
    text = f"## Task 1: Lend\n### Steps\n{STEPS}## Success criteria\n- [ ] Readers are glad\n"
    assert parsed(text).tasks[0].title == "Lend"
    assert changed_rows(text, "1") == ["- [x] Write the test", "- [x] See it fail"]
    assert parsed(text).left_out == ("No task holds the 1 open item under `Success criteria`.",)


def test_numbered_boxes_come_with_their_section():
    listing = parsed("## Tasks\n### 1. Gift cards\n- [ ] 1.1 Refuse a debt\n- [ ] 1.2 Refuse zero")
    assert [(task.id, task.headings[-1]) for task in listing.tasks] == [(n, "1. Gift cards") for n in ("1.1", "1.2")]


def dependencies(text):
    tasks = parsed(text).tasks
    return " ".join(f"{task.id}<{'all' if task.after is None else ','.join(task.after)}" for task in tasks)


@pytest.mark.parametrize(
    ("waves", "expected"),
    [
        ("1.1 1.2|2.1 3.1|5.1 6", "1< 2<1 3<1 4<all 5<4 6<4"),
        ("1.1|1.2 2.1|3.1|5.1|6", "1< 2<1 3<1,2 4<all 5<4 6<4,5"),
        ("1.1 2.1|1.2|3.1|5.1 6", "1< 2< 3<1,2 4<all 5<4 6<4"),
        ("3.1 6|1.1 1.2 2.1|2.2|5.1", "3< 1<3 2<3 4<all 6<4 5<4,6"),
        ("2.1 3.1 5.1", "1<all 2<1 3<1 4<all 5<4 6<all"),
    ],
)
def test_kiros_waves_tell_what_a_task_waits_for(waves, expected):
    boxes = ["1.", "1.1", "1.2", "2.", "2.1", "2.2*", "3.", "3.1", "4.", "5.", "5.1", "6."]
    graph = json.dumps({"waves": [{"tasks": wave.split()} for wave in waves.split("|")]})
    text = "".join(f"- [ ] {number} a\n" for number in boxes) + f"## Task Dependency Graph\n```json\n{graph}\n```\n"
    assert dependencies(text) == expected


@pytest.mark.parametrize("graph", ["1 -> 2", '{"waves": [["1", "2"]]}', '{"waves": 3}', '{"waves": [,]}'])
def test_a_graph_in_another_form_leaves_the_list_serial(graph):
    assert dependencies(f"- [ ] 1. a\n- [ ] 2. b\n```json\n{graph}\n```\n") == "1<all 2<all"


def test_user_stories_wait_for_the_phases_before_the_first_and_for_steps_that_they_name():
    phases = {
        "Setup": "a",
        "Foundational (US1, US2)": "b",
        "User Story 1 - Lend": "c",
        "Fines": "[US2] d",
        "User Story 3 - Return": "e (depends on T001, T003)",
        "Polish": "f",
    }
    text = "".join(f"## Phase {n}: {name}\n- [ ] T00{n} {phases[name]}\n" for n, name in enumerate(phases, 1))
    assert dependencies(text) == "1<all 2<all 3<1,2 4<1,2 5<1,2,3 6<all"
    assert most_at_once(parsed(text).tasks) == 2


def test_only_open_tasks_count_as_running_at_once():
    assert most_at_once(parsed(CHECKLIST).tasks) == 1
    assert most_at_once([Task("a", "a", ticked=True), Task("b", "b", after=("a",)), Task("c", "c", after=())]) == 2
    assert most_at_once([Task("a", "a", ticked=True)]) == 0


def test_task_masters_blocked_and_reviewed_tasks_are_left_out_with_those_that_wait():
    text = task_master(item(1, "blocked"), item(2, "review"), item(3, dependencies=[2]), item(4))
    assert summary(text) == "4"
    assert parsed(text).left_out == (
        "Task 1 is blocked.",
        "Task 2 is in review.",
        "Task 3 waits for task 2, which is in review.",
    )


def test_ralph_runs_by_priority():
    assert (summary(RALPH), parsed(RALPH).title) == ("c+ a b", "Lend books")
    assert parsed(RALPH).tasks[1] == Task("a", "Story a", 'Acceptance criteria:\n- Says "passes": false\n- Über 😀')
    assert changed_rows(RALPH, "a") == ['"passes": true,']
    assert summary(ralph(story("a", 1, dependsOn=["b"]), story("b", 2))) == "b a"


def test_task_master_runs_by_dependency_and_priority():
    listing = parsed(TASK_MASTER)
    assert [(task.id, task.after) for task in listing.tasks] == [("1", ()), ("3", ("1",)), ("2", ()), ("7", ("2",))]
    assert listing.tasks[2].details == "Test strategy:\nLend twice\n\nSubtask: Task 1\n\nSubtask: Task 3"
    assert listing.left_out[-1] == "Task 6 waits for task 5, which is deferred."
    assert changed_rows(TASK_MASTER, "2") == ['"status": "done",'] * 2


def test_subtasks_that_take_turns_are_no_circle():
    first = item(1, subtasks=[item(1, dependencies=["2.1"]), item(2, dependencies=[1, "1.1"])])
    assert summary(task_master(first, item(2, subtasks=[item(1), item(2, dependencies=["1.1"])]))) == "2 1"


def test_task_masters_state_picks_the_tag(tmp_path):
    path = tmp_path / ".taskmaster/tasks/tasks.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"loans": {"tasks": [item(1), item(2)]}, "master": {"tasks": [item(1)]}}))
    assert (read(path).tag, len(read(path).tasks)) == ("master", 1)
    (tmp_path / ".taskmaster/state.json").write_text('\ufeff{"currentTag": "loans"}')
    assert (read(path).tag, len(read(path).tasks)) == ("loans", 2)
    ticked = json.loads(tick("tasks.json", path.read_bytes(), "1", "loans"))
    assert ticked == {"loans": {"tasks": [item(1, "done"), item(2)]}, "master": {"tasks": [item(1)]}}
    with pytest.raises(UsageError, match="several tags"):
        tick("tasks.json", path.read_bytes(), "1")
    (tmp_path / ".taskmaster/state.json").write_text('{"currentTag": "gone"}')
    with pytest.raises(UsageError, match="no tag `gone`"):
        read(path)


REFUSED = [
    ("", "1: the list has no task"),
    ("# Plans\n\n```\n- [ ] a\n```", "1: the list has no task"),
    (task_master(item(1, "deferred")), "1: the list has no task. Task 1 is deferred."),
    *(
        (f"- [ ] a\n{row} b", f"2: `{row} b` is not read as a box")
        for row in ("- []", "-[ ]", "- [?]", "[ ]", "- [ x]")
    ),
    ("- [ ] a\n\n<details>\n- [ ] b\n</details>", "4: `- [ ] b` is not read as a box"),
    ("- [ ] a\n\n```\n- [ ] b", "3: this block is never closed"),
    ("- [ ] a\n\n<!--\n- [ ] b", "3: this block is never closed"),
    ("- [ ] a\n\x1b[32m- [ ] b", "2: this line holds a NUL or a terminal code"),
    (ralph(story("a", float("nan"))), "7: the priority `NaN` is no number"),
    ("- [ ] a\n- [ ]\n", "2: this task has no text"),
    ("- [ ] 1. a\n- [ ] 1. b", "2: the task id `1` is repeated"),
    ("- [ ] 1. a\n  - _Requirements: 1_\n- [ ] b", "3: this box has no number"),
    ("## Phase 1: a\n- [ ] TXXX b", "2: `TXXX` is left"),
    ("- [ ] T001 a\n## Phase 1: a\n- [ ] T002 b", "1: the step T001 is in no phase"),
    ("### Task 1: a\n- [ ] b\n### Task 2: c\nProse", "3: this task has no box"),
    ("# Plan\n## Task 1: a\nProse\n## Afterwards\n- [ ] 1. Commit", "2: this task has no box"),
    ("## Step 1: a\n## Step 2: b\n## Success criteria\n- [ ] c", "1: this looks like a task, but only"),
    ('{\n"userStories": [,]}', "2: this is not valid JSON"),
    ('{"a": ' + "[" * 100_000, "1: this JSON is nested too deeply"),
    ('{"name": "app"}', "1: this JSON has neither"),
    ('{"userStories": [\n"a"]}', "2: expected an object"),
    ('{"userStories": [{"passes": true,\n"passes": false}]}', "2: `passes` is given twice"),
    (ralph(story("a", 1, "no")), '8: a story needs `"passes": false`'),
    (ralph(story("a", "soon")), "7: the priority `soon` is no number"),
    (task_master(item(1, dependencies=[9])), "4: task `1` depends on `9`"),
    (task_master(item(1, dependencies=[1])), "4: these tasks depend on each other in a circle: 1 -> 1"),
    ("- [ ] a\n" * 1001, "1001: the list has more than 1,000 tasks"),
    ("- [ ] a\n" * 100_000, "20001: the list has more than 20,000 boxes"),
    (ralph(*[{}] * 1001), "3: the list has more than 1,000 tasks"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_bad_list_is_refused_at_its_line(text, message):
    with pytest.raises(UsageError, match=re.escape(f"list:{message}")):
        parsed(text)


def test_what_cannot_be_read_or_ticked_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"gone\.md: .*No such file"):
        read(tmp_path / "gone.md")
    with pytest.raises(UsageError, match="list:2: this is not UTF-8"):
        parse("list", b"- [ ] a\n- [ ] caf\xe9")
    with pytest.raises(UsageError, match="list: the list has no task `9`"):
        tick("list", CHECKLIST.encode(), "9")


@pytest.mark.parametrize(
    ("after", "order"),
    [
        ({"a": None, "b": None}, "ab"),
        ({"a": ("b",), "b": None}, "ba"),
        ({"a": ("c",), "b": None, "c": ()}, "cab"),
        ({"a": ("c",), "b": (), "c": (), "d": ()}, "bcad"),
    ],
)
def test_a_task_runs_after_what_it_depends_on(after, order):
    tasks = in_running_order(Task(name, name, after=others) for name, others in after.items())
    assert "".join(task.id for task in tasks) == order


def test_a_circle_is_named_without_the_tasks_that_lead_to_it():
    with pytest.raises(UsageError, match=r"circle: b -> c -> b$"):
        in_running_order(Task(name, name, after=(other,)) for name, other in ("ab", "bc", "cb"))


def gist(listing):
    """The list, but for how far its details are indented."""
    return replace(listing, tasks=[replace(task, details=task.details.split()) for task in listing.tasks])


def as_saved(text, chance):
    """The same list from another editor."""
    if text.startswith("{"):
        layout = {"indent": chance.choice([None, 1, "\t"]), "separators": chance.choice([(",", ":"), (" , ", " : ")])}
        text = json.dumps(json.loads(text), ensure_ascii=chance.random() < 0.5, **layout)
    else:
        text = re.sub(r"(?m)^( *)- (?=\[)", rf"\1{chance.choice('-*+')} ", text)
        text = text.replace("[x]", chance.choice(["[x]", "[X]"])).replace("\n  ", chance.choice(["\n  ", "\n\t"]))
        text = text.replace("\n", chance.choice(["\n", " \n"])).removesuffix(chance.choice(["", "\n"]))
    return (chance.choice(["", "\ufeff"]) + text.replace("\n", chance.choice(["\n", "\r\n"]))).encode()


@pytest.mark.parametrize("text", SAMPLES, ids=NAMES)
def test_ticking_changes_one_task_and_no_byte_but_its_marks(text):
    marks = re.compile(rb'\[[ xX~-]\]|(?<=: )(?:true|false|"[a-z-]+")|(?<=:)(?:true|false|"[a-z-]+")')
    chance = random.Random(24)
    for _ in range(15):
        content = as_saved(text, chance)
        assert gist(parse("list", content)) == gist(parsed(text))
        tasks = {task.id: task for task in parse("list", content).tasks}
        for task_id in chance.sample(sorted(tasks), len(tasks)):
            ticked = tick("list", content, task_id)
            assert marks.split(ticked) == marks.split(content)
            assert (ticked == content) == tasks[task_id].ticked
            tasks[task_id] = replace(tasks[task_id], ticked=True)
            assert {task.id: task for task in parse("list", ticked).tasks} == tasks
            content = ticked


@pytest.mark.parametrize("text", SAMPLES, ids=NAMES)
def test_many_tasks_are_ticked_and_unticked_at_once(text):
    content = as_saved(text, random.Random(1))
    tasks = parse("list", content).tasks
    flipped = with_ticks("list", content, {task.id: not task.ticked for task in tasks})
    assert set(parse("list", flipped).tasks) == {replace(task, ticked=not task.ticked) for task in tasks}
    assert with_ticks("list", content, {task.id: task.ticked for task in tasks}) == content


@pytest.mark.parametrize("text", ["\ufeff- [ ] a\r\n  - [ ] ü\r\n- [x] b", ralph(story("1", 1)), task_master(item(1))])
def test_unticking_undoes_ticking(text):
    ticked = tick("list", text.encode(), "1")
    assert ticked != text.encode() == with_ticks("list", ticked, {"1": False})


@pytest.mark.parametrize(
    ("done", "grown"),
    [
        ("- [x] a", "- [x] a\n  - [ ] b"),
        ("- [x] 1. a", "- [x] 1. a\n- [ ] 1.1 b"),
        ("## Phase 1: a\n- [x] T001 a", "## Phase 1: a\n- [x] T001 a\n- [ ] T002 b"),
        ("### Task 1: a\n- [x] a", "### Task 1: a\n- [x] a\n- [ ] Add `Tags []string`"),
        (task_master(item(1, "done")), task_master(item(1, "done", subtasks=[item(1)]))),
    ],
)
def test_a_new_open_step_opens_a_ticked_task(done, grown):
    [before] = parsed(done).tasks
    [after] = parsed(grown).tasks
    assert before.ticked and not after.ticked
    assert before.details != after.details


@pytest.mark.parametrize("task", ["- [ ] a", "- [ ] 1.1 a", "### Phase 1: a\n- [ ] T001 a", "### Task 1: a\n- [ ] a"])
def test_a_task_has_the_headings_above_it_without_their_ticks(task):
    [found] = parsed(f"# Shelf\n## Books\n### Old\n## [x] Loans ✅\n{task}").tasks
    assert found.headings == ("Shelf", "Loans")


def test_a_json_list_does_not_import_the_markdown_parser():
    program = (
        f"import sys, donewhen.goal.lists as l; l.parse('a', {RALPH.encode()}); print('markdown_it' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
