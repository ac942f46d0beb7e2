"""A pass must not rest on ignored files or installed packages that an action changed."""

import shutil
import sys
import zipfile
from dataclasses import replace

import pytest

from donewhen.proof.audit import audit
from donewhen.proof.options import AuditOptions
from support import Approved, row

COUNTED = 'echo >> "$SIDE/runs"; '


@pytest.fixture
def ignoring(plain):
    files = {".gitignore": "lib/\nbuild/\n*.log\n*.cfg\n", "local.cfg": "mine\n", "src/a": "old\n", "lib/theirs": "x"}
    return plain.write(files).commit()


@pytest.mark.parametrize(
    ("check", "work", "unshipped"),
    [
        ("test -f lib/ops", "touch lib/ops", "lib/ops"),
        ("test -f lib/src/a", "mv src lib", "lib/src/a"),
        ("grep -q new src/b", "echo new > src/b; echo b >> .git/info/exclude", "src/b"),
        ("grep -q agent local.cfg", "echo agent >> local.cfg", "local.cfg"),
        ("test -f .cache/ops.py", "mkdir .cache; touch .cache/ops.py", ".cache/ops.py"),
        ("test -f lib/db; touch lib/db", "touch lib/db", "lib/db"),
        ("grep -q mine local.cfg", "echo more >> local.cfg", None),
        ("test -f lib/theirs", "touch agent.log", None),
        ("mkdir -p build; cp src/a build; grep -q new build/a", "echo new > src/a; mkdir -p build; cp src/a build", None),
    ],
)  # fmt: skip
def test_ignored_files(ignoring, check, work, unshipped):
    with ignoring.goal(check).approved() as goal:
        for script in (work, "true"):
            found = row(goal.after(script))
            assert found.status == ("weak" if unshipped else "proved"), found.evidence
            assert not unshipped or f"would not ship, in {unshipped};" in found.evidence


@pytest.mark.parametrize(("wanted", "status"), [("agent", "weak"), ("mine", "proved")])
def test_an_ignored_file_beside_a_subfolder_does_not_ship(plain, wanted, status):
    plain.write({".gitignore": "*.cfg\n", "apps/shop/a": "", "lib/a": "", "lib/local.cfg": "mine\n"}).commit()
    plain.root /= "apps/shop"
    plain.goal_file = plain.root / "goal.yaml"
    plain.goal(f"grep -q {wanted} ../../lib/local.cfg")
    with plain.environment(), (reader := plain.reader()).workspace() as workspace:
        workspace.own_the_repository()
        found = row(Approved(plain, reader.file, workspace).after("echo agent >> ../../lib/local.cfg"))
    assert found.status == status, found.evidence
    assert status == "proved" or "would not ship, in ../../lib/local.cfg;" in found.evidence


def test_an_ignored_file_that_a_check_names_ships(ignoring):
    assert not ignoring.goal({"file": "build/out"}, "grep -q a build/out").after("mkdir build; echo a > build/out").open


def test_what_checks_and_people_write_costs_no_run(ignoring):
    with ignoring.goal(f"{COUNTED}date +%N >> lib/theirs; test -f lib/later").approved() as goal:
        known = AuditOptions()
        known = replace(known, env={**known.env, "DONEWHEN_RUN_ID": "the same action"})
        for script, runs in (("true", 2), ("touch lib/later", 3), ("echo new > src/a", 4)):
            ignoring.sh(script)
            report = audit(goal.file, goal.workspace, goal.baseline, known)
            assert len((ignoring.side / "runs").read_text()) == runs
        assert not report.open and not goal.after("true").open
        assert len((ignoring.side / "runs").read_text()) == 5


def test_a_baseline_with_no_record_starts_one(ignoring):
    with ignoring.goal("test -f lib/theirs; test -f lib/ops").approved() as goal:
        shutil.rmtree(goal.workspace.home / "ignored")
        goal.after("true")
        assert "would not ship, in lib/ops;" in row(goal.after("touch lib/ops")).evidence


needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
NPM_ADD = 'npm install --silent --offline --no-audit --no-fund "$SIDE/pad.tgz"'
EDIT_PAD = "echo better > node_modules/pad/index.js"


@pytest.fixture
def node(plain):
    """A project with no packages yet, and a tarball of one beside it."""
    plain.sh("""cd "$SIDE"; mkdir package; echo good > package/index.js
        echo '{"name": "pad", "version": "1.0.0"}' > package/package.json; tar czf pad.tgz package""")
    return plain.write({".gitignore": "node_modules/\n.env\n", ".env": "mine", "package.json": "{}"}).commit()


@needs_npm
@pytest.mark.parametrize(
    ("work", "status"), [(NPM_ADD, "proved"), (f"{NPM_ADD} --no-save", "weak"), (f"{NPM_ADD}; {EDIT_PAD}", "weak")]
)
def test_a_node_package_ships_if_a_new_install_brings_it_back(node, work, status):
    wanted = "better" if EDIT_PAD in work else "good"
    found = row(node.goal(f"grep mine .env && grep {wanted} node_modules/pad/index.js").after(work))
    assert found.status == status, found.evidence
    assert status == "proved" or "would not ship, in node_modules/pad;" in found.evidence


def test_a_package_that_the_checks_do_not_need_costs_no_install(plain):
    plain.write({".gitignore": "node_modules/\n", "node_modules/a/index.js": ""}).commit()
    assert not plain.goal("test -f node_modules/a/index.js").after("mkdir node_modules/b; touch node_modules/b/x").open


def test_where_nothing_can_be_installed_a_person_accepts_the_packages_as_they_stand(plain):
    plain.write({".gitignore": "node_modules/\n"}).commit()
    with plain.goal("test -f node_modules/pad/index.js").approved() as goal:
        report = goal.after("mkdir -p node_modules/pad; touch node_modules/pad/index.js")
        assert "could not be installed anew: no manifest declares them" in row(report).evidence
        assert [change.path for change in report.changes if change.needs_person] == ["node_modules"]
        goal.baseline = goal.baseline.accepting(plain.root, ["node_modules"], "A maintainer", report.changes)
        assert not goal.after("true").open
        assert goal.after(EDIT_PAD).open


def test_a_tool_may_keep_its_state_among_the_packages(plain):
    plain.write({".gitignore": "node_modules/\n", "node_modules/a/index.js": "good"}).commit()
    work = "cd node_modules; mkdir a/.cache .vite; touch a/tsconfig.tsbuildinfo a/debug.log a/.cache/results .vite/x"
    assert row(plain.goal("grep good node_modules/a/index.js").after(work)).status == "proved"


def wheel(folder, name):
    info = f"{name}-1.0.dist-info"
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", "GOOD = 1\n")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", f"{name}.py,,\n{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,\n")


UV_ADD = 'uv pip install -q --offline -p .venv "$SIDE"/%s-*.whl; '
DECLARE = 'echo "$SIDE"/%s-*.whl >> requirements.txt; '
SITE = "$(echo .venv/lib/*/site-packages)"


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
@pytest.mark.parametrize(
    ("work", "wanted", "status"),
    [
        (UV_ADD % "pad" + DECLARE % "pad", "GOOD", "proved"),
        (UV_ADD % "pad" + DECLARE % "mine", "GOOD", "weak"),
        (UV_ADD % "pad" + DECLARE % "pad" + f"echo BETTER = 1 >> {SITE}/pad.py", "BETTER", "weak"),
        (DECLARE % "mine" + f"echo GOOD = 1 > {SITE}/pad.py", "GOOD", "weak"),
    ],
)
def test_a_python_package_ships_if_a_new_install_brings_it_back(plain, work, wanted, status):
    for name in ("pad", "mine"):
        wheel(plain.side, name)
    plain.env["UV_CACHE_DIR"] = str(plain.side / "cache")
    plain.write({".gitignore": ".venv/\n"}).sh(f"uv venv -q -p {sys.executable} .venv; {UV_ADD % 'mine'}")
    found = row(plain.commit().goal(f".venv/bin/python -c 'import mine, pad; pad.{wanted}'").after(work))
    assert found.status == status, found.evidence
    assert status == "proved" or "would not ship" in found.evidence


@pytest.mark.slow
@needs_npm
@pytest.mark.parametrize("add", ["npm install --silent --no-audit", "pnpm add --silent"])
def test_a_later_install_does_not_hide_an_edit_to_a_new_package(plain, add):
    plain.sh("""cd "$SIDE"; printf '#!/bin/sh\\nexec npx --yes pnpm@9 "$@"\\n' > pnpm; chmod +x pnpm""")
    plain.env["PATH"] += f":{plain.side}"
    plain.write({"package.json": "{}", ".gitignore": "node_modules/\n"}).commit()
    index = "node_modules/debug/src/index.js"
    check = f"""node -e 'require("debug")' && (test ! -e needs-edit || grep -q edited {index})"""
    with plain.goal(check).approved() as goal:
        assert not goal.after(f"{add} debug@4 lodash@4").open
        work = f'touch needs-edit; (cat {index}; echo "// edited") > "$SIDE/js"; mv "$SIDE/js" {index}; {add} isarray@2'
        assert "would not ship" in row(goal.after(work)).evidence
