"""A server with the deployments, workers, and the calls that the UI makes."""

import contextlib
import glob
import os
import shutil
import subprocess
import tempfile

import httpx
import pytest
from prefect import get_client
from prefect.exceptions import Pause
from prefect.flow_engine import run_flow

from donewhen.flows import goal_loop
from support import BIN, REPOSITORY, Patient, clean_environment, free_port, started, until

UNDER_WAY = {"SCHEDULED", "PENDING", "RUNNING", "CANCELLING"}
# An examiner of the shop. It writes a fair and an unfair test, keeps the unfair one, and has none for later tasks.
EXAMINES = """
if [ "$DONEWHEN_DISPUTE" ]; then echo 'Totals are printed.'; echo '{"withdraw": []}'; exit; fi
mkdir "$SIDE/examined" || { echo 'NO TEST: it is prose'; exit; }
cat > tests/test_exam.py << END
import shop
def test_two():
    assert shop.total([5, 6]) == 11
def test_text():
    assert shop.total([]) == str(0)
END
"""


class Team:
    def __init__(self, url, home, password=None):
        self.url, self.home = url, home
        self.settings = {"PREFECT_API_URL": url} | ({"PREFECT_API_AUTH_STRING": password} if password else {})
        self.api = httpx.Client(
            base_url=url, auth=password and tuple(password.split(":")), timeout=60, transport=Patient()
        )

    def deploy(self):
        self.command("prefect", "work-pool", "create", "donewhen", "--type", "process")
        self.command("prefect", "--no-prompt", "deploy", "--all")
        return self

    def command(self, program, *args):
        env = clean_environment(self.home / "client") | self.settings
        done = subprocess.run([BIN / program, *args], cwd=REPOSITORY, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def worker(self, name, limit=4):
        """It shares nothing with the others but the server."""
        (home := self.home / name).mkdir()
        env = clean_environment(home) | self.settings | {"HOME": str(home), "TMPDIR": str(home)}
        env |= {"PREFECT_WORKER_QUERY_SECONDS": "1", "DONEWHEN_ALLOWED_REPOS": "file://*/origin.git"}
        argv = [BIN / "prefect", "worker", "start", "--pool", "donewhen", "--name", name, "--limit", str(limit)]
        return started(argv, home / "worker.log", env=env)

    def get(self, path):
        return self.api.get(path).raise_for_status().json()

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def start(self, deployment, goal, name=None, **parameters):
        found = self.get(f"/deployments/name/{deployment}")["id"]
        body = {"parameters": {"goal": str(goal), **parameters}} | ({"name": name} if name else {})
        return self.post(f"/deployments/{found}/create_flow_run", **body)["id"]

    def state(self, run):
        return self.get(f"/flow_runs/{run}")["state"]

    def retry(self, run):
        self.post(f"/flow_runs/{run}/set_state", state={"type": "SCHEDULED", "name": "AwaitingRetry"}, force=True)
        return self.settled(run)

    def subflows(self, run):
        """The name and the state of each run below this one, oldest first."""
        found = self.post("/flow_runs/filter", flow_runs={"parent_flow_run_id": {"any_": [run]}})
        return [(each["name"], each["state_name"]) for each in sorted(found, key=lambda each: each["created"])]

    def settled(self, run, seconds=240):
        """The name of the state in which the run ends or waits."""
        until(lambda: self.get(f"/flow_runs/{run}")["state_type"] not in UNDER_WAY, seconds, pause=0.5)
        return self.get(f"/flow_runs/{run}")["state_name"]

    def form(self, run, part="description"):
        """The text above the fields of the run's form, or its `schema`."""
        state = self.state(run)
        assert state["name"] == "Suspended", state["message"]
        path = f"/flow_runs/{run}/input/{state['state_details']['run_input_keyset'][part]}"
        until(lambda: self.api.get(path).is_success)
        return self.get(path)

    def answer(self, run, **form):
        self.form(run)
        assert self.post(f"/flow_runs/{run}/resume", run_input=form)["status"] == "ACCEPT"
        return self.settled(run)

    def of_run(self, kind, run):
        return self.post(f"/{kind}/filter", flow_runs={"id": {"any_": [run]}})

    def events(self, name, goal):
        found = self.post("/events/filter", filter={"event": {"name": [name]}})["events"]
        return [event for event in found if event["resource"]["goal"] == goal]


class Deployed(Team):
    """Makes a project's deployed runs in this process, which spares a worker and its start for every answer."""

    def __init__(self, project):
        super().__init__(project.env["PREFECT_API_URL"], None, project.env.get("PREFECT_API_AUTH_STRING"))
        self.project = project

    def run(self, flow=goal_loop, **parameters):
        """Start a run, and return its id once it has ended or waits."""
        found = self.post("/deployments/", name="in-process", flow_id=self.post("/flows/", name=flow.name)["id"])
        parameters = {"goal": str(self.project.goal_file), "approve": True} | parameters
        run = self.post(f"/deployments/{found['id']}/create_flow_run", parameters=parameters)["id"]
        self.flow = flow
        self.settled(run)
        return run

    def settled(self, run):
        with self.project.served(), get_client(sync_client=True) as client, contextlib.suppress(Pause):
            if (found := client.read_flow_run(run)).state.is_scheduled():
                run_flow(self.flow, flow_run=found, parameters=found.parameters, return_type="state")
        return self.state(run)["name"]


@contextlib.contextmanager
def postgresql():
    """Yields the URL of a new database on loopback."""
    found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")) or list(filter(None, [shutil.which("initdb")]))
    if not found:
        pytest.skip("needs PostgreSQL")
    programs, port = os.path.dirname(found[-1]), free_port()
    user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, "postgres")
        options = {"check": True, "cwd": data, "stdout": subprocess.DEVNULL, **user}
        subprocess.run([found[-1], "-D", data, "-U", "prefect", "-A", "trust", "-E", "UTF8", "--no-locale"], **options)
        control = [f"{programs}/pg_ctl", "-D", data, "-w", "-l", f"{data}/log"]
        subprocess.run([*control, "-o", f"-h 127.0.0.1 -p {port} -k {data}", "start"], **options)
        try:
            yield f"postgresql+asyncpg://prefect@127.0.0.1:{port}/postgres"
        finally:
            subprocess.run([*control, "-m", "immediate", "stop"], **options)
