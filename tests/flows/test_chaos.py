"""`kill -9` at random moments of each command that writes. `make chaos` raises CHAOS_KILLS, the total."""

import glob
import itertools
import json
import os
import random
import time

import psutil
import pytest

from support import BIN, FIX, PYTEST, RECORD, SHOP, WEAKEN, Project, started, until

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("CHAOS_KILLS", "13")) // 13
# An action starts by noting its number, before anything else can be cut.
RUN = """
    echo $DONEWHEN_ITERATION >> "$SIDE/beats"; sleep 300 & echo $DONEWHEN_ITERATION > n; sleep 0.1
    ! rm "$SIDE/stop" || echo 'BLOCKED: told to stop'
"""
DRAIN = f"""
    find "$DONEWHEN_SNAPSHOT" -type f -exec cat {{}} + > "$SIDE/new"
    [ $((N % 3)) != 0 ] || git clean -qfd -e goal.yaml -e in.archive
    cp "$SIDE/new" out; cat out >> "$SIDE/processed"; sleep 0.1; echo '{RECORD}'
"""
FIXED = "! grep -q -- -1 shop.py"
embedded_too = pytest.mark.parametrize(
    "project", [pytest.param("embedded", marks=pytest.mark.long), "server"], indirect=True
)
no_server = pytest.mark.parametrize("project", ["embedded"], indirect=True)


@pytest.fixture
def project(request, tmp_path):
    is_embedded = getattr(request, "param", "") == "embedded"
    project = Project(tmp_path, None if is_embedded else request.getfixturevalue("server"))
    (temporary := tmp_path / "tmp").mkdir()
    project.env["TMPDIR"] = str(temporary)
    yield project.write(SHOP | {".gitignore": "__pycache__/\ndata/\n", "data/model.bin": "weights"}).commit()

    def left_over():
        return [
            p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get("SIDE") == str(project.side)
        ]

    until(lambda: not left_over(), 30)
    assert not [path for path in temporary.glob("donewhen-*/*/*") if path.name != "new"]  # that is an empty lock


class Killer:
    """Start-up is slow and changes nothing, so most kills are timed from when the command makes its scratch folder."""

    def __init__(self, project, span=1.0):
        self.project, self.span, self.left = project, span, KILLS
        self.random, self.log = random.Random(1), project.side / "log"

    def _scratch_folders(self):
        return set(glob.glob("donewhen-*/*", root_dir=self.project.env["TMPDIR"]))

    def _started(self, argv):
        self.log.write_text("")
        self.old = self._scratch_folders()
        return started(argv, self.log, cwd=self.project.root, env=self.project.env)

    def _until_at_work(self, runner):
        def is_at_work():
            return runner.poll() is not None or self._scratch_folders() - self.old

        until(is_at_work, 300, pause=0.01)

    def kills(self, *argv, most=4):
        """Yields after each kill. It ends early if the command does."""
        for _ in range(min(most, self.left)):
            with self._started(argv) as runner:
                if self.random.random() < 0.9:
                    self._until_at_work(runner)
                time.sleep(self.random.uniform(0, self.span))
                runner.kill()
                assert runner.wait() in (-9, 0), self.log.read_text()
            if runner.returncode == 0:
                return
            self.left -= 1
            yield

    def finishes(self, *argv):
        """The same command goes on. The next kills are spread over as long as it took."""
        with self._started(argv) as runner:
            self._until_at_work(runner)
            began = time.monotonic()
            assert runner.wait(600) == 0, self.log.read_text()
        self.span = time.monotonic() - began
        return self.log.read_text()

    def rounds(self):
        return itertools.takewhile(lambda _: self.left, itertools.count(1))


def users_files(project):
    """With where the user's HEAD and index stand."""
    ours = (".git/", ".donewhen/", ".pytest_cache/")
    found = {name: content for name, content in project.read(".").items() if not name.startswith(ours)}
    found = {name: content for name, content in found.items() if "__pycache__" not in name}
    return found | {"git": project.sh("git rev-parse HEAD; git ls-files --stage")}


@embedded_too
def test_run(project):
    project.goal('echo "step $(cat n)"; false', agent=RUN, limits={"runs": 9999, "stall": 9999})
    assert len(list(Killer(project, 1.5).kills(BIN / "donewhen", "run", "--yes", most=KILLS))) == KILLS
    (project.side / "stop").touch()
    runs = project.json("run", "--yes", code=5)["iteration"] + 2
    assert project.json("resume", "--runs", str(runs), code=3)["iteration"] == runs
    beats = [int(line) for line in (project.side / "beats").read_text().split()]
    # A number that repeats is an action that went uncounted, or a cursor that was lost.
    assert beats == sorted(set(beats)) and beats[-1] == runs
    assert runs - KILLS <= len(project.calls) <= runs


@embedded_too
def test_drain(project):
    killer, items = Killer(project, 1.5), []
    project.goal({"file": "out"}, agent=DRAIN, inbox="in", limits={"runs": 1})
    for _ in killer.rounds():
        items += (new := [f"item-{len(items) + n}" for n in range(150)])
        project.write({f"in/{name}": f"{name}\n" for name in new})
        list(killer.kills(BIN / "donewhen", "drain", "--yes", most=1))
    assert project.json("drain", "--yes", code=0)["pending"] == 0
    assert set((project.side / "processed").read_text().split()) == set(items)
    archived = {content.decode().strip() for content in project.read("in.archive").values()}
    assert archived == set(items) and not project.read("in")


def test_run_on_a_branch(project):
    killer, command = Killer(project), (BIN / "donewhen", "run", "--branch", "--yes")
    for number in killer.rounds():
        before = users_files(project.goal(FIXED, agent=f"{FIX}; rm -rf data", id=f"g{number}", limits={"stall": 9}))
        for _ in killer.kills(*command):
            assert users_files(project) == before
        assert "next: donewhen land" in killer.finishes(*command)
        assert users_files(project) == before
        assert project.sh(f"git log --format= --name-only main..donewhen/g{number}").split() == ["shop.py"]
    assert len(list(project.side.parent.glob("home/donewhen/checkouts/*/"))) == number


def test_land(project):
    killer, command = Killer(project, 1.5), (BIN / "donewhen", "land")
    for number in killer.rounds():
        agent = f"mkdir {number}; for n in {{1..100}}; do echo $n > {number}/$n; done"
        project.goal(f"test -e {number}/100", agent=agent, id=f"g{number}").cli("run", "--branch", "--yes", code=0)
        project.write({"draft": f"draft {number}"})
        head, whole = project.sh(f"git rev-parse HEAD donewhen/g{number}^{{tree}}").split()
        for _ in killer.kills(*command):
            now, tree = project.sh("git rev-parse HEAD HEAD^{tree}").split()
            assert now == head or tree == whole
        killer.finishes(*command)
        assert project.sh("git rev-parse HEAD^ HEAD^{tree}").split() == [head, whole]
        assert project.sh("git status --short; git for-each-ref '**/donewhen/**'") == "?? draft\n?? goal.yaml\n"
        assert (project.root / "draft").read_text() == f"draft {number}"
        (project.root / "draft").unlink()


def test_a_task_list(project):
    killer, command = Killer(project, 3), (BIN / "donewhen", "run", "--yes")
    agent = 'echo "$DONEWHEN_TASK $(grep -c x tasks.md)" >> "$SIDE/asked"; touch $DONEWHEN_GOAL-$DONEWHEN_TASK'
    for number in killer.rounds():
        (project.side / "asked").write_text("")
        project.write({"tasks.md": "- [ ] One\n- [ ] Two\n- [ ] Three\n"})
        project.goal("test -e shop.py", agent=agent, tasks="tasks.md", id=f"g{number}", limits={"stall": 9})
        for _ in killer.kills(*command):
            ticks = (project.root / "tasks.md").read_text().count("[x]")
            assert ticks <= len(list(project.root.glob(f"g{number}-*")))
        killer.finishes(*command)
        assert (project.root / "tasks.md").read_text() == "- [x] One\n- [x] Two\n- [x] Three\n"
        # A beat that was cut is taken again, but a task is only ever begun when just those before it are ticked.
        asked = (project.side / "asked").read_text().splitlines()
        assert asked == sorted(asked) and set(asked) == {"1 0", "2 1", "3 2"}


def test_a_task_list_with_jobs_whose_work_conflicts(project):
    killer, command = Killer(project, 6), (BIN / "donewhen", "run", "--yes", "--branch", "--jobs", "3")
    agent = "touch $DONEWHEN_TASK; { grep -v '^[<=>]' NAMES; echo $DONEWHEN_TASK; } | sort -u > new; mv new NAMES"
    tasks = [{"id": name, "objective": name, "after": []} for name in "abc"]
    project.write({"NAMES": ""}).commit()
    for number in killer.rounds():
        project.goal("test -e NAMES", agent=agent, tasks=tasks, id=f"g{number}", limits={"stall": 99, "runs": 99})
        before, subjects = users_files(project), f"git log --format=%s main..donewhen/g{number} -- || true"
        for _ in killer.kills(*command, most=6):
            shipped = project.sh(subjects).split()
            assert users_files(project) == before and len(shipped) == len(set(shipped))
        killer.finishes(*command)
        assert (
            sorted(project.sh(subjects).split())
            == project.sh(f"git show donewhen/g{number}:NAMES").split()
            == list("abc")
        )


def test_restore(project):
    project.goal("test -e made/1", agent=f"{FIX}; mkdir made; for n in {{1..200}}; do echo $n > made/$n; done").commit()
    trees = [users_files(project)]
    project.cli("run", "--yes", code=0)
    trees.append(users_files(project))
    killer = Killer(project, 0.3)
    for number in killer.rounds():
        beat, draft = (number + 1) % 2, f"draft {number}"
        command = (BIN / "donewhen", "restore", "--beat", str(beat), "--yes")
        project.write({"draft": draft})
        kept = (
            "cat draft || git for-each-ref --format='%(refname):draft' 'refs/donewhen/*/kept-*' | git cat-file --batch"
        )
        for _ in killer.kills(*command):
            assert f"{draft}\n" in project.sh(kept) + "\n" and project.read("data") == {"model.bin": b"weights"}
        killer.finishes(*command)
        assert users_files(project) == trees[beat] and f"{draft}\n" in project.sh(kept)
    assert project.json("status", code=0)["outcome"] == "unproved"


def test_accept(project):
    project.goal(PYTEST, agent=f"{WEAKEN}; echo 'BLOCKED: it is 3 now'").cli("run", "--yes", code=5)
    killer, command = Killer(project, 0.3), (BIN / "donewhen", "accept", "--path", "tests", "--yes")
    for number in killer.rounds():
        project.sh(f"echo '# {number}' >> tests/test_shop.py")
        before = users_files(project)
        for _ in killer.kills(*command):
            assert users_files(project) == before
        killer.finishes(*command)
    assert project.json("run", code=0)["iteration"] == 1


@no_server
def test_plan(project):
    test = "printf 'import shop\\ndef test_tax():\\n    assert shop.tax(5) == 1\\n' > tests/test_tax.py"
    draft = json.dumps({"requirements": [{"id": "tax", "checks": [PYTEST | {"cases": "test_tax"}]}]})
    planner = project.agent(f"rm -r data shop.py; {test}; echo '{draft}' > \"$DONEWHEN_PLAN\"")
    killer, command = Killer(project), (BIN / "donewhen", "plan", "Add tax()", "--agent", planner["run"])
    before = users_files(project)
    for _ in killer.rounds():
        project.sh("rm -f goal.yaml tests/test_tax.py")
        for _ in killer.kills(*command):
            assert users_files(project).items() >= before.items()
            project.sh("rm -f goal.yaml tests/test_tax.py")  # it may have been killed on its way out
        project.sh("rm -f goal.yaml tests/test_tax.py")
        killer.finishes(*command)
        assert users_files(project).keys() - before.keys() == {"goal.yaml", "tests/test_tax.py"}


def test_the_hook(project):
    project.goal(FIXED, limits={"runs": 9999, "stall": 9999}).commit()
    project.cli("attach", "--agent", "claude", "--yes", code=0)
    hook = json.loads((project.root / ".claude/settings.local.json").read_text())["hooks"]["Stop"][0]["hooks"][0]
    (project.side / "event").write_text(json.dumps({"session_id": "one", "hook_event_name": "Stop"}))
    command = ("sh", "-c", f'exec < "$SIDE/event"; exec {hook["command"]}')
    killer, before = Killer(project, 0.5), users_files(project)
    for _ in killer.rounds():
        for _ in killer.kills(*command):
            assert users_files(project) == before
        assert '"decision": "block"' in killer.finishes(*command)
    project.sh(FIX)
    assert "proved: every" in killer.finishes(*command)


@no_server
def test_a_trial_in_a_copy(project):
    checks = [{"command": "test -e data/model.bin", "fails_when": "rm -r data"}, PYTEST | {"fail_to_pass": True}]
    project.goal(*checks).commit().sh(FIX)
    killer, command, before = Killer(project), (BIN / "donewhen", "audit", "--base", "main"), users_files(project)
    for _ in killer.rounds():
        for _ in killer.kills(*command):
            assert users_files(project) == before
        assert "the change is tested by" in killer.finishes(*command)
