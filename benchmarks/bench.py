"""Measures both sides of each ratio in docs/measurements.md. `bench.py NAME...` runs only those."""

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
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from donewhen.workspace.copies.copy import copy_of
from donewhen.workspace.repository import Repository
from donewhen.workspace.workspace import Workspace
from support import BIN, FIX, OUR_SERVER, RECORD, SHOP, Project, prefect_server, unconfined

IMPORT_PREFECT = [sys.executable, "-c", "from prefect import flow"]
EMPTY_FLOW = "from prefect import flow\n@flow\ndef empty(): pass\nempty()\n"
WARM_FLOWS = f"""{EMPTY_FLOW}
import statistics, timeit
print(statistics.median(timeit.repeat(empty, number=1, repeat=30)))
"""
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
    run(project, BIN / "donewhen", "run", "--yes", code=3)
    starts = [(project.side / str(n)).stat().st_mtime for n in range(1, count + 2)]
    return [later - earlier for earlier, later in itertools.pairwise(starts)]


def check(new):
    project = new().write(SHOP).goal({"tests": "pytest -q"}, agents=["codex"]).commit()
    sides = in_turn(project, [BIN / "donewhen", "check"], IMPORT_PREFECT)
    yield "`donewhen check`", "importing Prefect's `flow`", *sides, "s", 0.35


def audit(new):
    project = new(embedded=True).goal({"file": "goal.yaml"}).commit()
    (project.side / "empty.py").write_text(EMPTY_FLOW)
    sides = in_turn(project, [BIN / "donewhen", "audit", "--base", "main"], IMPORT_PREFECT)
    yield "`audit --base` of one file check, with no server", "importing Prefect's `flow`", *sides, "s", 0.4
    sides = in_turn(project, [BIN / "donewhen", "audit", "--record"], [sys.executable, project.side / "empty.py"], 3)
    yield "`audit --record` of it, embedded", STOCK, *sides, "s", 0.9


def start(new):
    """The check takes no time, so all of the wait is donewhen's own."""
    project, waits, empties = new(embedded=True).commit(), [], []
    for number in range(6):
        project.goal("false", id=f"g{number}", agents=[{"run": ': > "$SIDE/began"'}], limits={"runs": 1}).commit()
        began = time.time()
        run(project, BIN / "donewhen", "run", "--yes", code=3)
        waits.append((project.side / "began").stat().st_mtime - began)
        empties.append(run(project, sys.executable, "-c", EMPTY_FLOW)[0])
    yield (
        "the wait for the first action, embedded",
        STOCK,
        *(statistics.median(s[1:]) for s in (waits, empties)),
        "s",
        0.5,
    )


def semver(new):
    """A scripted agent adds a function and its test to python-semver, which has an environment of its own."""
    project = new(embedded=True)
    project.sh(
        'pip download -q --no-deps --no-binary semver -d "$SIDE" semver==3.0.4;'
        'tar -xzf "$SIDE"/semver-*.tar.gz --strip-components=1 --no-same-owner;'
        "python -m venv --without-pip .venv; pip --python .venv/bin/python install -q -e . pytest pytest-cov"
    )
    del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
    project.write({".venv/.gitignore": "*\n"})
    (next(project.root.glob(".venv/lib/*/site-packages")) / "sitecustomize.py").write_text(TIMES_PYTEST)
    own, empties = [], []
    for number in range(4):
        check = {"tests": ".venv/bin/pytest -q", "fail_to_pass": True}
        project.goal(check, id=f"g{number}", agent=ADDS_IS_STABLE).commit()
        own.append(less_the_suite(project, "run", "--branch", "--yes"))
        empties.append(run(project, sys.executable, "-c", EMPTY_FLOW)[0])
    what = "a proving `run --branch` of one beat on python-semver, less its runs of the suite"
    yield what, STOCK, *(statistics.median(side[1:]) for side in (own, empties)), "s", 1.2


def beat(new):
    def empty_flow(project):
        argv = [sys.executable, "-c", WARM_FLOWS]
        return float(subprocess.check_output(argv, env=project.env, stderr=subprocess.DEVNULL))

    project = new().commit()
    empty, times = empty_flow(project), beats(project, 60)
    yield "one beat on a stock server", "one more empty flow run there", statistics.median(times), empty, "s", 2
    project = new().commit()
    with prefect_server(project.side / "server", command=OUR_SERVER) as project.env["PREFECT_API_URL"]:
        empty, times = empty_flow(project), beats(project, 210)
    yield "one beat on the server of `make server`", "the same", statistics.median(times), empty, "s", 1.5
    yield "beat 200", "beat 20", statistics.median(times[189:210]), statistics.median(times[9:30]), "s", 1.3


def sandbox(new):
    """The two kinds of run take turns, so that a busy moment counts for both."""
    times = {"auto": [], "off": []}
    for mode in ["auto", "off"] * 3:
        times[mode] += beats(new().commit(), 25, sandbox=mode)
    yield "one beat in the sandbox", "with none", *map(statistics.median, times.values()), "s", 1.1


def tasks(new):
    """Each task takes one beat, in which the agent writes one file."""
    agent = {"run": 'echo $DONEWHEN_TASK > n; : > "$SIDE/$DONEWHEN_TASK"'}
    project = new().write({"tasks.md": "".join(f"- [ ] Task {n}\n" for n in range(1, 107))})
    run(project.goal("test -e goal.yaml", agents=[agent], tasks="tasks.md").commit(), BIN / "donewhen", "run", "--yes")
    starts = [(project.side / str(n)).stat().st_mtime for n in range(1, 107)]
    times = [later - earlier for earlier, later in itertools.pairwise(starts)]
    yield "task 100 of a list", "task 10", statistics.median(times[94:105]), statistics.median(times[4:15]), "s", 1.3


def hook(new):
    """A beat's one check takes no time, so all of it is what the hook adds."""

    def stop(project, session, answer):
        settings = json.loads((project.root / ".claude/settings.local.json").read_text())
        (project.side / session).write_text(json.dumps({"session_id": session, "hook_event_name": "Stop"}))
        command = settings["hooks"]["Stop"][0]["hooks"][0]["command"]
        return ["sh", "-c", f'case $( ({command}) < "$SIDE/{session}") in {answer}) ;; *) exit 1;; esac']

    for where, embedded, most in (("on a server", False, 1.5), ("embedded", True, 0.35)):
        project = new(embedded).goal({"file": "out"}, limits={"stall": 20}).commit()
        (project.side / "empty.py").write_text(EMPTY_FLOW)
        run(project, BIN / "donewhen", "attach", "--agent", "claude", "--yes")
        sides = in_turn(project, stop(project, "one", "*decision*"), [sys.executable, project.side / "empty.py"], 3)
        against = STOCK if embedded else "a script with one empty flow there"
        yield f"a beat of the hook after the first, {where}", against, *sides, "s", most
    sides = in_turn(project, stop(project, "two", "''"), IMPORT_PREFECT)
    yield "a hook that stands aside", "importing Prefect's `flow`", *sides, "s", 0.2


def files(new):
    small, large = new().commit(), new()
    names = [f"src/m{n // 100}/f{n}.py" for n in range(95_000)] + [
        f"tests/m{n // 100}/test_{n}.py" for n in range(5000)
    ]
    large.write({name: f"# {name}\n" for name in names}).sh("git init -q; git config gc.auto 0")
    large.commit().sh("git gc -q; sleep 3; git status")
    status = statistics.median(run(large, "git", "status")[0] for _ in range(9))
    added = statistics.median(beats(large, 15)) - statistics.median(beats(small, 15))
    yield "what 100,000 files add to a beat", "`git status` there", added, status, "s", 6


def memory(new):
    def peak(size):
        project = new().goal(f"head -c {size} < <(yes 'a line of output'); false")
        return run(project, BIN / "donewhen", "audit", code=1)[1]

    yield "peak memory with 1 GB of check output", "with 1 KB", peak(10**9), peak(1000), "MB", 1.3


def drain(new):
    def seconds(count):
        project = new().write({f"in/{n}.json": f'{{"n": {n}}}\n' for n in range(count)})
        project.goal({"file": "out"}, agent=f"ls \"$DONEWHEN_SNAPSHOT\" > out; echo '{RECORD}'", inbox="in")
        return run(project, BIN / "donewhen", "drain", "--yes")[0]

    yield "draining 50,000 items", "5,000 items", seconds(50_000), seconds(5000), "s", 12


def less_the_suite(project, *arguments):
    """The seconds of a command of donewhen, less those in which a pytest that has TIMES_PYTEST ran."""
    (project.side / "suite").write_text("")
    whole = run(project, BIN / "donewhen", *arguments)[0]
    return whole - sum(map(float, (project.side / "suite").read_text().split()))


def scaling(new):
    def tests(name, count):
        return "import m\n" + "".join(f"def test_{name}{n}():\n    assert m.f({n}) == {n + 1}\n" for n in range(count))

    def audit(count, changed):
        project = new(embedded=True).goal({"tests": "pytest -q --assert=plain"})
        files = {"m.py": "def f(n):\n    return n + 1\n", "test_m.py": tests("a", count), "conftest.py": TIMES_PYTEST}
        return less_the_suite(project.write(files).commit().write(changed), "audit", "--base", "main")

    def branches(count):
        return "".join(f"def g{n}(x):\n    if x == {n}.5:\n        return 'r{n}'\n    return x\n" for n in range(count))

    sides = (audit(count, {"test_m.py": tests("b", count)}) for count in (10_000, 1000))
    yield "`audit --base` of 10,000 renamed tests, less its runs of the suite", "1,000", *sides, "s", 10
    sides = (audit(count, {"added.py": branches(count)}) for count in (5000, 500))
    yield "the same of 20,000 added lines of source, with 5,000 tests", "a tenth of each", *sides, "s", 10


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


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
    bare, full = new().write(SHOP).commit(), new().write(SHOP).commit()
    site = ".venv/lib/python3/site-packages"
    full.write({".venv/pyvenv.cfg": ""} | {f"{site}/p{n // 10}/m{n}.py": f"n = {n}\n" * 200 for n in range(30_000)})
    rounds = []
    for _ in range(5):
        linked = timed(full.sh, 'cp -al .venv "$SIDE/linked"; rm -r "$SIDE/linked"')
        added = [with_them - without for with_them, without in zip(trials(full), trials(bare), strict=True)]
        rounds.append((linked, *added))
    linked, first, later = map(statistics.median, zip(*rounds, strict=True))
    yield "what 30,000 installed files add to the first trial", "`cp -al` and `rm -r` of them", first, linked, "s", 4
    yield "what they add to a later trial", "the same", later, linked, "s", 4


def suite_runs(new):
    check = {"tests": 'echo >> "$SIDE/runs"; pytest -q', "fail_to_pass": True}
    project = new().write(SHOP).goal(check).commit()

    def count(code):
        (project.side / "runs").write_text("")
        run(project, BIN / "donewhen", "audit", "--base", "main", code=code)
        return len((project.side / "runs").read_text())

    yield "runs of the suite in a red audit", "one run", count(1), 1, "runs", 1
    test = "\n\ndef test_{}():\n    assert total([3]) == 3\n"
    edited = SHOP["tests/test_shop.py"] + test.format("edited")
    added = "from shop import total\n" + test.format("added")
    project.write({"tests/test_shop.py": edited, "tests/test_more.py": added}).sh(FIX)
    yield "runs of the suite in the audit that proves", "one run", count(0), 1, "runs", 5


MEASURES = check, audit, start, semver, hook, beat, sandbox, tasks, files, memory, drain, scaling, installed, suite_runs


def main(names):
    print(f"{os.cpu_count()} cores, {platform.machine()} {platform.system()}, Python {platform.python_version()}\n")
    print("| what | against | measured | ratio | at most |\n| --- | --- | --- | --- | --- |")
    missed, numbers = 0, itertools.count()
    with tempfile.TemporaryDirectory() as folder, prefect_server(Path(folder, "server")) as url:

        def new(embedded=False):
            return Project(Path(folder, str(next(numbers))), None if embedded else url)

        for measure in MEASURES:
            for what, against, ours, theirs, unit, most in (
                measure(new) if measure.__name__ in names or not names else ()
            ):
                missed += (over := ours / theirs > most)
                ratio = f"{ours / theirs:.2f}×{' (missed)' * over}"
                print(
                    f"| {what} | {against} | {ours:.3g} {unit} against {theirs:.3g} {unit} | {ratio} | {most}× |",
                    flush=True,
                )
    return missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
