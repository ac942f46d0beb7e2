"""A pass must not rest on ignored files or installed packages that an action changed."""

import base64
import hashlib
import json
import shutil
from dataclasses import replace

import pytest

from donewhen.proof.audit import audit
from donewhen.proof.options import AuditOptions
from support import row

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


def node_package(name, version="1.0.0", **fields):
    manifest = json.dumps({"name": name, "version": version, **fields})
    return f"rm -rf node_modules/{name}; mkdir -p node_modules/{name}; echo '{manifest}' > node_modules/{name}/package.json; echo good > node_modules/{name}/index.js; touch node_modules/.package-lock.json; "


def declare(**dependencies):
    return f"echo '{json.dumps({'dependencies': dependencies})}' > package.json; "


@pytest.mark.parametrize(
    ("work", "status"),
    [
        (node_package("b") + declare(b="^1.0.0"), "proved"),
        (node_package("b") + node_package("c", dependencies={"b": "1"}) + declare(c="1.0.0"), "proved"),
        (node_package("b"), "weak"),
        (node_package("b", "2.0.0") + declare(b="^1.0.0"), "weak"),
        (node_package("b") + declare(b="*") + "sleep .05; echo good >> node_modules/b/index.js", "weak"),
        ("echo good > node_modules/a/index.js; touch node_modules/.package-lock.json", "weak"),
        (node_package("a", "1.1.0"), "proved"),
    ],
)
def test_node_packages(plain, work, status):
    plain.write({".gitignore": "node_modules/\n"}).sh(node_package("a") + declare(a="^1.0.0"))
    plain.write({"node_modules/a/index.js": "bad"}).commit()
    found = row(plain.goal("cat node_modules/[ab]/index.js | grep good").after(work))
    assert found.status == status, found.evidence


def test_a_tool_may_keep_its_state_in_its_own_package(plain):
    plain.write({".gitignore": "node_modules/\n"}).sh(node_package("a") + declare(a="^1.0.0"))
    work = "cd node_modules/a; mkdir .cache; touch tsconfig.tsbuildinfo debug.log .cache/results"
    assert row(plain.commit().goal("grep good node_modules/a/index.js").after(work)).status == "proved"


SITE = "env/lib/python3/site-packages"


def python_package(name, content="good", requires=""):
    digest = base64.urlsafe_b64encode(hashlib.sha256(content.encode()).digest()).decode().rstrip("=")
    info = f"{name}-1.0.dist-info"
    return (
        f"(cd {SITE}; mkdir -p {info}; printf {content} > {name}.py; "
        f"printf 'Name: {name}\\nVersion: 1.0\\n{requires and 'Requires-Dist: '}{requires}\\n' > {info}/METADATA; "
        f"printf '{name}.py,sha256={digest},\\n{info}/RECORD,,\\n' > {info}/RECORD); "
    )


def require(line):
    return f'printf \'[project]\\ndescription = "b"\\ndependencies = ["{line}"]\' > pyproject.toml; '


@pytest.mark.parametrize(
    ("work", "status"),
    [
        (python_package("b") + require("B>=1"), "proved"),
        (python_package("b") + python_package("c", requires="b") + "echo 'c==1.0  # why' > requirements.txt", "proved"),
        (python_package("b") + python_package("c", requires='b; extra == "x"') + require("c[x]"), "proved"),
        (python_package("b") + python_package("c", requires='b; extra == "x"') + require("c"), "weak"),
        (python_package("b") + require("b<1"), "weak"),
        (python_package("b", "bad") + require("b") + f"echo good > {SITE}/b.py", "weak"),
        (f"echo good > {SITE}/a.py", "weak"),
        (f"echo good > {SITE}/b.py", "weak"),
    ],
)
def test_python_packages(plain, work, status):
    plain.write({".gitignore": "env/\n", "env/pyvenv.cfg": "", f"{SITE}/keep": ""}).sh(python_package("a", "bad"))
    found = row(plain.commit().goal(f"cat {SITE}/[ab].py | grep good").after(work))
    assert found.status == status, found.evidence


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
@pytest.mark.parametrize("add", ["npm install --silent --no-audit", "npx --yes pnpm@9 add --silent"])
def test_a_later_install_does_not_hide_an_edit_to_a_new_package(plain, add):
    plain.write({"package.json": "{}", ".gitignore": "node_modules/\n"}).commit()
    with plain.goal("""node -e 'require("debug")'""").approved() as goal:
        assert not goal.after(f"{add} debug@4 lodash@4").open
        index = "node_modules/debug/src/index.js"
        work = f'(cat {index}; echo "// more") > "$SIDE/js"; mv "$SIDE/js" {index}; {add} isarray@2'
        assert "node_modules/debug;" in row(goal.after(work)).evidence
