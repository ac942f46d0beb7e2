"""A seeded walk through the commands that touch a list, with a person's git commands between them. WALKS says how many."""

import contextlib
import json
import os
import random
from unittest import mock

import pytest

from donewhen.cli import run as commands
from donewhen.cli.history import restore
from donewhen.cli.land import land
from donewhen.cli.state import reset
from donewhen.errors import DonewhenError
from donewhen.state.prefect.mailbox import Mailbox

pytestmark = [pytest.mark.served, pytest.mark.slow]

SOUND = "! test -e broken"


class Walk:
    """Does random things to a list of three free tasks. Each action leaves a line that must never be lost."""

    AGENT = """t=$DONEWHEN_TASK; echo "work $N" >> work-$t; echo "work $N" >> "$SIDE/made"
        if [ -e "$SIDE/blocks-$t" ]; then touch broken; echo 'BLOCKED: how?'; else rm -f broken; fi"""

    def __init__(self, project, seed, on_a_branch):
        self.project, self.random, self.on_a_branch = project, random.Random(seed), on_a_branch
        stories = [{"id": n, "title": f"Task {n}", "status": "pending", "dependencies": []} for n in (1, 2, 3)]
        project.write({"tasks.json": json.dumps({"tasks": stories}, indent=1)})
        project.goal(SOUND, agent=self.AGENT, tasks="tasks.json", limits={"runs": 50}).commit()
        (project.side / "made").touch()

    def step(self):
        name = self.random.choice(
            ["run", "run", "resume", "resume", "amend", "stop", "restore", "reset", "land", "git", "git"]
        )
        for number in "123":
            (self.project.side / f"blocks-{number}").unlink(missing_ok=True)
            if self.random.random() < 0.3:
                (self.project.side / f"blocks-{number}").touch()
        with contextlib.suppress(DonewhenError), self.project.served():
            getattr(self, name)()
        return name

    def run(self, **options):
        commands.run(self.project.goal_file, yes=True, branch=self.on_a_branch, **options)

    def resume(self):
        commands.resume(self.project.goal_file, guidance="Go on.", jobs=self.random.choice([1, 1 + self.on_a_branch]))

    def amend(self):
        listed = json.loads((self.project.root / "tasks.json").read_text())
        self.random.choice(listed["tasks"])["details"] = f"More {self.random.random()}"
        self.project.write({"tasks.json": json.dumps(listed, indent=1)})
        self.run(amend=True)

    def stop(self):
        with mock.patch.object(Mailbox, "read", side_effect=lambda *_: ({}, len(self.project.calls) > calls)):
            calls = len(self.project.calls)
            self.run()

    def restore(self):
        restore(self.project.goal_file, yes=True, **self.random.choice([{"beat": 1}, {"beat": 0}, {"kept": 1}]))

    def reset(self):
        self.project.sh(
            'for r in $(git for-each-ref --format="%(refname)" "refs/donewhen/*/kept-*"); do git tag -f kept-$(git rev-parse $r) $r; done'
        )
        reset(self.project.goal_file, yes=True)  # which says that it forgets the kept trees
        self.project.sh("git branch -m donewhen/g old-$RANDOM || true")

    def land(self):
        land(self.project.goal_file)

    def git(self):
        scripts = ["git stash -qu", "git stash pop -q || git reset -q --hard", "git add -A; git commit -qm mine"]
        scripts += ["git tag was-$RANDOM donewhen/g && git branch -f donewhen/g donewhen/g~1"] * 2 * self.on_a_branch
        self.project.sh(f"{{ {self.random.choice(scripts)}; }} || true")

    def check(self):
        with self.project.served(), self.project.store() as store:
            status = store.status()
            root = store.file.root
        for task in status.tasks:
            there = (
                f"git cat-file -e donewhen/g:work-{task.id} && echo yes || true"
                if root != self.project.root
                else f"ls work-{task.id} || true"
            )
            assert task.status != "proved" or self.project.sh(there), f"task {task.id} is proved with no work"
        for folder in {root, self.project.root}:
            for task in json.loads((folder / "tasks.json").read_text())["tasks"]:
                assert task["status"] != "done" or (folder / f"work-{task['id']}").exists(), (
                    f"{task} is ticked with no work"
                )
        reachable = "".join(
            self.project.sh(f"cd {folder}; git log -p -m --all --reflog; cat work-* || true")
            for folder in {root, self.project.root}
        )
        assert not [
            line for line in (self.project.side / "made").read_text().splitlines() if f"{line}\n" not in reachable
        ]


@pytest.mark.parametrize("seed", range(int(os.environ.get("WALKS", "2"))))
def test_in_any_order_of_commands_no_box_is_ticked_without_its_work_and_no_work_is_lost(repo, seed):
    walk, steps = Walk(repo, seed, on_a_branch=seed % 2 == 1), []
    for _ in range(12):
        steps.append(walk.step())
        print(steps)
        walk.check()
    assert repo.calls
