"""Measures what a user waits for, each time against something else that is measured in the same run.

It prints the rows of the table in docs/measurements.md, and fails if one is over its bound. The bounds guard against
getting worse, and leave room for noise.
"""

import argparse
import contextlib
import functools
import itertools
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from donewhen.workspace.copies.copy import copy_of
from donewhen.workspace.repository import Repository
from donewhen.workspace.workspace import Workspace
from support import BIN, OUR_SERVER, RECORD, SHOP, Project, prefect_server, unconfined, until

DONEWHEN = BIN / "donewhen"
IMPORT_PREFECT = [sys.executable, "-c", "from prefect import flow"]
EMPTY_FLOW = "from prefect import flow\n@flow\ndef empty(): pass\nempty()\n"
STOCK = "one empty flow on the stock temporary server"
TIMES_PYTEST = """
import atexit, os, sys, time

def note(began=time.perf_counter()):
    if sys.argv[0].endswith("pytest"):
        with open(os.environ["SIDE"] + "/suite", "a") as file:
            print(time.perf_counter() - began, file=file)

atexit.register(note)
"""
ADDS_IS_STABLE = r"""
printf '\n\ndef is_stable(version):\n    return version.major > 0\n' >> src/semver/version.py
printf 'from semver import version\n\n\ndef test_stable():\n' > tests/test_stable.py
printf '    assert version.is_stable(version.Version(1)) == True\n' >> tests/test_stable.py
"""
OF_THE_CHANGE = {"tests": "python -m pytest -q", "fail_to_pass": True}
COUNTS_ITS_RUNS = """import os
def test_untouched():
    with open(os.environ["SIDE"] + "/runs", "a") as file:
        assert file.write("x")
"""
ADDS_A_MODULE = r"""
name=${DONEWHEN_TASK:-aa}
echo "def twice(n): return n * 2" > $name.py
printf 'import %s\ndef test_%s():\n    assert %s.twice(4) == 8\n' $name $name $name > tests/test_$name.py
"""
EXAMINES_THE_MODULE = r"""
name=aa; [ ! -e aa.py ] || name=bb
printf 'import %s\ndef test_exam():\n    assert %s.twice(-21) == -42\n' $name $name > tests/test_exam_$name.py
"""


@dataclass(frozen=True)
class Row:
    what: str
    against: str
    ours: float
    theirs: float
    at_most: float
    unit: str = "s"

    @property
    def is_missed(self):
        return self.ours / self.theirs > self.at_most

    def __str__(self):
        measured = f"{self.ours:.3g} {self.unit} against {self.theirs:.3g} {self.unit}"
        ratio = f"{self.ours / self.theirs:.2f}×{' (missed)' * self.is_missed}"
        return f"| {self.what} | {self.against} | {measured} | {ratio} | {self.at_most}× |"


def run(project, *argv, code=0):
    """Returns seconds and peak megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen(
        argv, cwd=project.root, env=project.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == code, argv
    return time.perf_counter() - began, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def in_turn(project, ours, theirs, times=5):
    """The median seconds of two commands, run alternately after one round to warm up."""
    rounds = [(run(project, *ours)[0], run(project, *theirs)[0]) for _ in range(times + 1)][1:]
    return [statistics.median(side) for side in zip(*rounds, strict=True)]


def beats(project, count, **fields):
    """The seconds from each action's start to the next one's. Each changes a file, and one command fails."""
    agent = {"run": 'echo $DONEWHEN_ITERATION > n; : > "$SIDE/$DONEWHEN_ITERATION"'}
    project.goal("cat n; false", agents=[agent], limits={"runs": count + 1}, **fields)
    run(project, DONEWHEN, "run", "--yes", code=3)
    starts = [(project.side / str(n)).stat().st_mtime for n in range(1, count + 2)]
    return [later - earlier for earlier, later in itertools.pairwise(starts)]


def less_the_suite(project, *arguments):
    """The seconds of a command of donewhen, less those in which a pytest that has TIMES_PYTEST ran."""
    (project.side / "suite").write_text("")
    whole = run(project, DONEWHEN, *arguments)[0]
    return whole - sum(map(float, (project.side / "suite").read_text().split()))


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def unpack(project, name, version):
    """Put the source of a package from the package index in the project."""
    project.sh(
        f'python -m pip download -q --no-deps --no-binary {name} -d "$SIDE" {name}=={version};'
        'tar -xzf "$SIDE"/*.tar.gz --strip-components=1 --no-same-owner'
    )
    return project


def with_a_venv(project):
    """Install the project, pytest and coverage in an environment of its own."""
    project.sh("python -m venv --without-pip .venv; pip --python .venv/bin/python install -q -e . pytest pytest-cov")
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    return project.write({".venv/.gitignore": "*\n"})


def counting(project, agent, **fields):
    """Give the project a test that counts its runs, and a goal with an examiner."""
    examiner = project.agent(EXAMINES_THE_MODULE, "examiner")
    project.write({"tests/test_untouched.py": COUNTS_ITS_RUNS, ".gitignore": "__pycache__/\n"})
    return project.goal(OF_THE_CHANGE, agent=agent, examiner=examiner, **fields).commit()


def runs_row(what, project, at_most):
    return Row(what, "one run", len((project.side / "runs").read_text()), 1, at_most, unit="runs")


def free_tasks(*names):
    return [{"id": name, "objective": f"Add {name}.twice()", "after": []} for name in names]


def audit_runs(new):
    """how often an audit runs a test that the work did not touch"""
    agent = f': > "$SIDE/runs"; {ADDS_A_MODULE}'
    red = counting(new(), f"{agent}echo 'twice = abs' > aa.py", limits={"runs": 1})
    run(red, DONEWHEN, "run", "--yes", code=3)
    yield runs_row("runs of an untouched test in a red audit", red, at_most=1)
    proved = counting(new(), agent)
    run(proved, DONEWHEN, "run", "--yes")
    yield runs_row("runs of an untouched test in an audit that proves, with an examiner", proved, at_most=2)


def list_runs(new):
    """how often a list of two tasks runs such a test"""
    project = counting(new(), ADDS_A_MODULE, tasks=free_tasks("aa", "bb"))
    run(project, DONEWHEN, "run", "--branch", "--yes")
    run(project, DONEWHEN, "land")
    yield runs_row("runs of an untouched test from approval to `land`, for two tasks", project, at_most=6)


def proof(new):
    """the wait for a proof on a real project with a slow suite"""
    project = with_a_venv(unpack(new(), "more-itertools", "10.8.0")).write({".gitignore": "__pycache__/\n.coverage\n"})
    examiner = project.agent(EXAMINES_THE_MODULE, "examiner")
    command = ".venv/bin/python -X dev -m pytest -q --cov=more_itertools"  # so that it takes over 30 s
    project.goal(
        OF_THE_CHANGE | {"tests": command}, agent=f'{ADDS_A_MODULE}: > "$SIDE/acted"', examiner=examiner
    ).commit()
    before = timed(project.sh, command)
    run(project, DONEWHEN, "run", "--yes")
    wait = time.time() - (project.side / "acted").stat().st_mtime
    suite = statistics.mean([before, timed(project.sh, command)])
    what = "from the agent's end to a proof, with an examiner, on more-itertools"
    yield Row(what, "one run of its suite", wait, suite, at_most=2.5)


def jobs(new):
    """tasks side by side"""

    def seconds(count):
        project = new().write({"tests/test_first.py": "def test_first(): assert 1\n", ".gitignore": "__pycache__/\n"})
        tasks = free_tasks(*(letter * 2 for letter in "abcdefgh"))
        project.goal(OF_THE_CHANGE, agent=f"sleep 30; {ADDS_A_MODULE}", tasks=tasks).commit()
        return run(project, DONEWHEN, "run", "--branch", "--yes", "--jobs", str(count))[0]

    what = "eight free tasks whose agents each take 30 s, with four jobs"
    yield Row(what, "with one job", seconds(4), seconds(1), at_most=0.35)


def long_list(new):
    """the time, memory and disk of a list of 200 tasks, each of which writes one file"""
    agent = {"run": 'echo $DONEWHEN_TASK > n; : > "$SIDE/$DONEWHEN_TASK"'}
    project = new(embedded=True).write({"tasks.md": "".join(f"- [ ] Task {n}\n" for n in range(1, 201))})
    project.goal("test -e goal.yaml", agents=[agent], tasks="tasks.md").commit()
    with project.start("run", "--branch", "--yes") as runner:

        def memory_at(task):
            until(lambda: (project.side / str(task)).exists() or runner.poll() is not None, seconds=3600)
            return psutil.Process(runner.pid).memory_info().rss / 1e6

        early = memory_at(20)
        late = memory_at(200)
        assert runner.wait() == 0, (project.side / "log").read_text()
    starts = [(project.side / str(n)).stat().st_mtime for n in range(1, 201)]
    times = [later - earlier for earlier, later in itertools.pairwise(starts)]
    yield Row("task 190 of a list", "task 10", statistics.median(times[184:195]), statistics.median(times[4:15]), 1.5)
    yield Row("the runner's memory at task 200", "at task 20", late, early, at_most=1.25, unit="MB")
    run(project, DONEWHEN, "land")
    left = sum(path.stat().st_size for path in Path(project.env["PREFECT_HOME"]).rglob("*") if path.is_file())
    yield Row("what stays in Prefect's home after landing", "100 kB a task", left / 1e6, 20, at_most=1, unit="MB")


def check(new):
    """the wait for `donewhen check`"""
    project = new(embedded=True).write(SHOP).goal({"tests": "pytest -q"}, agents=["codex"]).commit()
    sides = in_turn(project, [DONEWHEN, "check"], IMPORT_PREFECT)
    yield Row("`donewhen check`", "importing Prefect's `flow`", *sides, at_most=0.5)


def start(new):
    """the wait for the first action, with a check that takes no time"""
    project = new(embedded=True).commit()
    waits = []
    empties = []
    for number in range(6):
        project.goal("false", id=f"g{number}", agents=[{"run": ': > "$SIDE/began"'}], limits={"runs": 1}).commit()
        began = time.time()
        run(project, DONEWHEN, "run", "--yes", code=3)
        waits.append((project.side / "began").stat().st_mtime - began)
        empties.append(run(project, sys.executable, "-c", EMPTY_FLOW)[0])
    sides = (statistics.median(side[1:]) for side in (waits, empties))
    yield Row("the wait for the first action, embedded", STOCK, *sides, at_most=0.8)


def semver(new):
    """donewhen's own part of a small goal on python-semver, which has an environment of its own"""
    project = with_a_venv(unpack(new(embedded=True), "semver", "3.0.4"))
    (next(project.root.glob(".venv/lib/*/site-packages")) / "sitecustomize.py").write_text(TIMES_PYTEST)
    own = []
    empties = []
    for number in range(4):
        check = {"tests": ".venv/bin/pytest -q", "fail_to_pass": True}
        project.goal(check, id=f"g{number}", agent=ADDS_IS_STABLE).commit()
        own.append(less_the_suite(project, "run", "--branch", "--yes"))
        empties.append(run(project, sys.executable, "-c", EMPTY_FLOW)[0])
    what = "a proving `run --branch` of one beat on python-semver, less its runs of the suite"
    yield Row(what, STOCK, *(statistics.median(side[1:]) for side in (own, empties)), at_most=1.4)


def long_loop(new):
    """whether beats grow slower"""
    project = new(embedded=True).commit()
    with prefect_server(project.side / "server", command=OUR_SERVER) as project.env["PREFECT_API_URL"]:
        times = beats(project, 210)
    yield Row("beat 200", "beat 20", statistics.median(times[189:210]), statistics.median(times[9:30]), at_most=1.5)


def sandbox(new):
    """what the sandbox adds to a beat"""
    times = {"auto": [], "off": []}
    for mode in ["auto", "off"] * 3:  # in turns, so that a busy moment counts for both
        times[mode] += beats(new().commit(), 25, sandbox=mode)
    yield Row("one beat in the sandbox", "with none", *map(statistics.median, times.values()), at_most=1.4)


def hook(new):
    """what the hook adds to an attached session, with a check that takes no time"""

    def stop(project, session, answer):
        settings = json.loads((project.root / ".claude/settings.local.json").read_text())
        (project.side / session).write_text(json.dumps({"session_id": session, "hook_event_name": "Stop"}))
        command = settings["hooks"]["Stop"][0]["hooks"][0]["command"]
        return ["sh", "-c", f'case $( ({command}) < "$SIDE/{session}") in {answer}) ;; *) exit 1;; esac']

    for where, embedded, most in (("on a server", False, 2), ("embedded", True, 0.5)):
        project = new(embedded).goal({"file": "out"}, limits={"stall": 20}).commit()
        (project.side / "empty.py").write_text(EMPTY_FLOW)
        run(project, DONEWHEN, "attach", "--agent", "claude", "--yes")
        sides = in_turn(project, stop(project, "one", "*decision*"), [sys.executable, project.side / "empty.py"], 3)
        against = STOCK if embedded else "a script with one empty flow there"
        yield Row(f"a beat of the hook after the first, {where}", against, *sides, at_most=most)
    sides = in_turn(project, stop(project, "two", "''"), IMPORT_PREFECT)
    yield Row("a hook that stands aside", "importing Prefect's `flow`", *sides, at_most=0.1)


def files(new):
    """a beat in a large repository"""
    small = new().commit()
    large = new()
    names = [f"src/m{n // 100}/f{n}.py" for n in range(95_000)] + [
        f"tests/m{n // 100}/test_{n}.py" for n in range(5000)
    ]
    large.write({name: f"# {name}\n" for name in names}).sh("git init -q; git config gc.auto 0")
    large.commit().sh("git gc -q; sleep 3; git status")
    status = statistics.median(run(large, "git", "status")[0] for _ in range(9))
    added = statistics.median(beats(large, 15)) - statistics.median(beats(small, 15))
    yield Row("what 100,000 files add to a beat", "`git status` there", added, status, at_most=7)


def output(new):
    """memory, when a check prints a great deal"""

    def peak(size):
        project = new().goal(f"head -c {size} < <(yes 'a line of output'); false")
        return run(project, DONEWHEN, "audit", code=1)[1]

    yield Row("peak memory with 1 GB of check output", "with 1 KB", peak(10**9), peak(1000), at_most=1.5, unit="MB")


def drain(new):
    """draining a large inbox"""

    def seconds(count):
        project = new().write({f"in/{n}.json": f'{{"n": {n}}}\n' for n in range(count)})
        project.goal({"file": "out"}, agent=f"ls \"$DONEWHEN_SNAPSHOT\" > out; echo '{RECORD}'", inbox="in")
        return run(project, DONEWHEN, "drain", "--yes")[0]

    yield Row("draining 50,000 items", "5,000 items", seconds(50_000), seconds(5000), at_most=12)


def scaling(new):
    """an audit of a very large change"""

    def tests(name, count):
        return "import m\n" + "".join(f"def test_{name}{n}():\n    assert m.f({n}) == {n + 1}\n" for n in range(count))

    def audit(count, changed):
        project = new(embedded=True).goal({"tests": "pytest -q --assert=plain"})
        files = {"m.py": "def f(n):\n    return n + 1\n", "test_m.py": tests("a", count), "conftest.py": TIMES_PYTEST}
        return less_the_suite(project.write(files).commit().write(changed), "audit", "--base", "main")

    def branches(count):
        return "".join(f"def g{n}(x):\n    if x == {n}.5:\n        return 'r{n}'\n    return x\n" for n in range(count))

    sides = (audit(count, {"test_m.py": tests("b", count)}) for count in (10_000, 1000))
    yield Row("`audit --base` of 10,000 renamed tests, less its runs of the suite", "1,000", *sides, at_most=10)
    sides = (audit(count, {"added.py": branches(count)}) for count in (5000, 500))
    yield Row("the same of 20,000 added lines of source, with 5,000 tests", "a tenth of each", *sides, at_most=10)


def trials(project):
    """The seconds of a command's first copy, with its removal at exit, and of a later one."""
    scratch = Path(tempfile.mkdtemp(dir=project.side))
    workspace = Workspace(project.root, Repository.around(project.root), scratch, scratch, [])
    tree = workspace.survey()

    def copy():
        with copy_of(workspace, tree, unconfined(project.root, project.env), commands=["pytest -q"]):
            pass

    first, later = timed(copy), timed(copy)
    return first + timed(shutil.rmtree, scratch), later


def installed(new):
    """the copies for trials, with many installed packages"""
    bare = new().write(SHOP).commit()
    full = new().write(SHOP).commit()
    site = ".venv/lib/python3/site-packages"
    full.write({".venv/pyvenv.cfg": ""} | {f"{site}/p{n // 10}/m{n}.py": f"n = {n}\n" * 200 for n in range(30_000)})
    rounds = []
    for _ in range(5):
        linked = timed(full.sh, 'cp -al .venv "$SIDE/linked"; rm -r "$SIDE/linked"')
        added = [with_them - without for with_them, without in zip(trials(full), trials(bare), strict=True)]
        rounds.append((linked, *added))
    linked, first, later = map(statistics.median, zip(*rounds, strict=True))
    yield Row("what 30,000 installed files add to the first trial", "`cp -al` and `rm -r` of them", first, linked, 4)
    yield Row("what they add to a later trial", "the same", later, linked, at_most=2)


MEASURES = {
    measure.__name__: measure
    for measure in (
        *(audit_runs, list_runs, proof, jobs, long_list),
        *(check, start, semver, hook, long_loop, sandbox),
        *(files, output, drain, scaling, installed),
    )
}


def chosen_names():
    listing = "\n".join(f"  {name:12}{measure.__doc__}" for name, measure in MEASURES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"names:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="measure only these rows")
    names = parser.parse_args().names
    if unknown := [name for name in names if name not in MEASURES]:
        parser.error(f"no rows are named {unknown[0]}. The names are: {', '.join(MEASURES)}")
    return names or list(MEASURES)


def main():
    names = chosen_names()
    print(f"{os.cpu_count()} cores, {platform.machine()} {platform.system()}, Python {platform.python_version()}\n")
    print("| name | what | against | measured | ratio | at most |\n| --- | --- | --- | --- | --- | --- |")
    missed = 0
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = functools.cache(lambda: stack.enter_context(prefect_server(folder / "server")))
        numbers = itertools.count()

        def new(embedded=False):
            return Project(folder / str(next(numbers)), None if embedded else server())

        for name in names:
            for row in MEASURES[name](new):
                print(f"| `{name}` {row}", flush=True)
                missed += row.is_missed
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
