"""The examples, the docs' goals and the package, as a user gets them."""

import json
import re
import shutil
import subprocess
import sys
import zipfile

import httpx
import pytest
import yaml

from donewhen import Goal
from support import REPOSITORY, Patient, ended, started, until

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.+)", page.read_text())
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return slugs + re.findall(r'<a id="(.+?)"', page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_goal_in_the_docs_loads_and_every_link_leads_somewhere(page, tmp_path):
    content = page.read_text()
    for block in re.findall(r"(?ms)^```yaml\n(.*?)^```", content):
        if "deployments" not in yaml.safe_load(block):
            (tmp_path / "goal.yaml").write_text(block)
            (tmp_path / yaml.safe_load(block).get("workspace", ".")).mkdir(exist_ok=True)
            assert Goal.load(tmp_path / "goal.yaml").requirements
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", content):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{path}#{anchor}"


def test_the_projects_own_goal_loads():
    assert [r.id for r in Goal.load(REPOSITORY / "goal.yaml").requirements] == ["tests", "types", "lint", "demo"]


@pytest.mark.slow
@pytest.mark.served
def test_cachetools_is_proved_on_beat_2(plain):
    result = json.loads(plain.sh(f"TMPDIR=\"$SIDE\" '{REPOSITORY}/examples/cachetools/run.sh' --json"))
    assert (result["outcome"], result["iteration"]) == ("proved", 2)
    assert result["requirements"][0]["evidence"].startswith("214 tests passed")


@pytest.mark.slow
@pytest.mark.served
@pytest.mark.long
def test_humanize_is_planned_refused_when_fitted_and_then_proved(plain):
    script = f"TMPDIR=\"$SIDE\" '{REPOSITORY}/examples/humanize/run.sh' --json 2> log"
    result = json.loads(plain.sh(script))
    assert (result["outcome"], result["iteration"]) == ("proved", 2)
    assert re.search(r"beat 1 · .*held-out contradicted", (plain.root / "log").read_text())


@pytest.mark.served
def test_the_log_analyser(plain):
    shutil.copytree(REPOSITORY / "examples/log-analyser", plain.root, dirs_exist_ok=True)
    assert ended(plain.drain(), "proved").acknowledged == 4
    assert json.loads((plain.root / "summary.json").read_text())["server_errors"] == {"/cart": 2}
    plain.sh("echo garbage >> access.log")
    assert ended(plain.drain(), "exhausted").pending == 0
    assert list(plain.read("unreadable").values()) == [b"garbage\n"]


@pytest.mark.slow
@pytest.mark.served
@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_the_installed_package_works_outside_the_checkout(plain, source):
    names = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=REPOSITORY, text=True)
    for name in filter(lambda name: name and (REPOSITORY / name).exists(), names.split("\0")):
        (plain.root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(REPOSITORY / name, plain.root / name, follow_symlinks=False)
    if source == "wheel":
        # Not a dependency of ours, since its name would shadow the `build` folder of any project under test.
        plain.sh('python -m pip install -q --target "$SIDE/tools" build')
        plain.sh('PYTHONPATH="$SIDE/tools" python -m build --outdir "$SIDE/dist" .')  # by way of the sdist
        wanted = next(plain.side.glob("dist/*.whl"))
        held = zipfile.ZipFile(wanted).namelist()
        assert {"donewhen/py.typed", "donewhen/goal.schema.json"} <= set(held)
        assert any(name.endswith("licenses/LICENSE") for name in held)
    else:
        wanted = f"git+{plain.commit().root.as_uri()}"
    # Its dependencies are borrowed from this environment, but not the editable donewhen.
    venv = plain.side / "venv"
    plain.sh(
        f"python -m venv --without-pip '{venv}'; python -m pip --python '{venv}/bin/python' install -q --no-deps '{wanted}'"
    )
    packages = next(venv.glob("lib/*/site-packages"))
    assert {path.name.split("-")[0] for path in packages.iterdir()} == {"donewhen"}
    (packages / "borrowed.pth").write_text(next(path for path in sys.path if path.endswith("site-packages")))
    shutil.rmtree(plain.root)
    plain.root.mkdir()
    plain.goal({"file": "goal.yaml"}, id=source).env["TMPDIR"] = str(plain.side)
    assert "3 beats" in plain.sh(f"'{venv}/bin/donewhen' demo")

    env = {name: value for name, value in plain.env.items() if name != "PREFECT_API_URL" or source == "git"}
    log = plain.side / "serve.log"
    with started(
        [venv / "bin/donewhen", "serve", "--audit-cron", "0 3 * * *"],
        log,
        cwd=plain.root,
        env=env | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"},
    ) as serving:
        address = until(lambda: re.search(r"(http://[\d.:]+)/v2", log.read_text()), 240)[1]
        password = source == "wheel" and until(lambda: re.search(r"password is (\S+)", log.read_text()))[1]
        api = httpx.Client(
            base_url=f"{address}/api",
            auth=tuple(password.split(":")) if password else None,
            timeout=60,
            transport=Patient(),
        )
        deployment = until(lambda: api.get("/deployments/name/completion-audit/audit").json().get("id"))
        run = api.post(f"/deployments/{deployment}/create_flow_run", json={}).json()["id"]
        until(lambda: api.get(f"/flow_runs/{run}").json()["state_type"] not in ("SCHEDULED", "PENDING", "RUNNING"))
        assert api.get(f"/flow_runs/{run}").json()["state_name"] == "Proved", log.read_text()
        serving.terminate()
        serving.wait(60)
    assert "Traceback" not in log.read_text()


@pytest.mark.slow
@pytest.mark.served
@pytest.mark.long
def test_the_examiner_catches_an_incomplete_fix_to_inflection_and_withdraws_an_unfair_test(plain):
    result = json.loads(plain.sh(f"TMPDIR=\"$SIDE\" '{REPOSITORY}/examples/inflection/examined.sh' --json 2> log"))
    assert (result["outcome"], result["iteration"]) == ("proved", 2)
    assert re.search(r"beat 1 · examination contradicted .*test_exam_is_the_inverse", (plain.root / "log").read_text())
    assert "test_exam_message was withdrawn" in result["requirements"][-1]["evidence"]


@pytest.mark.slow
@pytest.mark.served
@pytest.mark.long
def test_inflection_is_taken_through_five_tasks(plain):
    said = plain.sh(f"TMPDIR=\"$SIDE\" '{REPOSITORY}/examples/inflection/overnight.sh'")
    subjects = [line.split()[1] for line in reversed(said.splitlines()[-7:-1])]
    assert subjects == ["kebab(),", "constantize(),", "foreign_key(),", "classify(),", "the", "the"]
    assert "_id or in _key?" in said


@pytest.mark.slow
@pytest.mark.served
@pytest.mark.long
def test_inflection_is_taken_through_tasks_side_by_side(plain):
    said = plain.sh(f"TMPDIR=\"$SIDE\" '{REPOSITORY}/examples/inflection/side-by-side.sh' 2>&1")
    assert said.count("its work conflicts with newer work in inflection/__init__.py") == 1
    assert sorted(said.splitlines()[-4:-1]) == [
        "Add a module that tells the version",
        "Add constantize()",
        "Add kebab()",
    ]
