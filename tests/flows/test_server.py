"""The deployments, on a real server with a real worker and a real browser."""

import http.server
import json
import os
import queue
import re
import shutil
import threading
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from donewhen.result import Result
from support import (
    FIX,
    PYTEST,
    RECORD,
    REPOSITORY,
    SHOP,
    WEAKEN,
    Project,
    clean_environment,
    edit,
    free_port,
    is_alive,
    row,
    started,
    until,
)
from team import EXAMINES, Team

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("deployed")]

WROTE = {"file": "out"}


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """What `make server` starts."""
    home, port = tmp_path_factory.mktemp("team"), free_port()
    env = clean_environment(home) | {
        "PORT": str(port),
        "PREFECT_WORKER_QUERY_SECONDS": "1",
        "DONEWHEN_ALLOWED_REPOS": "http://127.0.0.1:*",
    }
    with started(["scripts/server.sh"], home / "log", cwd=REPOSITORY, env=env) as script:
        said = until(lambda: re.search(r"export PREFECT_API_AUTH_STRING=(.+)\n", (home / "log").read_text()), 300)
        yield Team(f"http://127.0.0.1:{port}/api", home, said[1])
        its_own = psutil.Process(script.pid).children(recursive=True)
        script.terminate()  # the script alone, which must end the rest
        until(lambda: len(its_own) >= 2 and not any(is_alive(each.pid) for each in its_own), 60)


@pytest.fixture
def project(team, tmp_path):
    project = Project(tmp_path, team.url)
    project.env |= team.settings
    return project.write(SHOP).commit()


def test_the_server_wants_its_password_and_allows_no_other_origin(team):
    origin = {"Origin": "https://example.com"}
    replies = [
        httpx.post(f"{team.url}/deployments/filter", headers=origin),
        httpx.options(f"{team.url}/deployments/filter", headers=origin | {"Access-Control-Request-Method": "POST"}),
        team.api.post("/deployments/filter", headers=origin),
    ]
    assert [reply.status_code for reply in replies] == [401, 400, 200]
    assert not any("access-control-allow-origin" in reply.headers for reply in replies)


def test_every_parameter_has_a_title_and_help(team):
    wanted = {
        "goal-loop/run": [
            "goal",
            "approve",
            "amend",
            "guidance",
            "runs",
            "tokens",
            "repo",
            "ref",
            "resume",
            "task",
            "jobs",
        ],
        "completion-audit/audit": ["goal", "base", "repo", "ref"],
        "drain-inbox/drain": ["goal", "approve", "amend"],
    }
    for name, parameters in wanted.items():
        fields = team.get(f"/deployments/name/{name}")["parameter_openapi_schema"]["properties"]
        assert sorted(fields) == sorted(parameters)
        assert all(field["title"][0].isupper() and field["description"] for field in fields.values()), fields
    assert team.get("/deployments/name/completion-audit/audit")["schedules"]


def test_each_form_is_asked_once_and_a_waiting_run_holds_no_claim(team, project):
    rows = [{"id": "r", "checks": [WROTE]}, {"id": "review", "checks": [{"signoff": "Read"}]}]
    project.goal(requirements=rows, agent="[ $N = 1 ] && echo 'BLOCKED: which file?' || echo a > out", id="forms")
    run = team.start("goal-loop/run", project.goal_file, guidance="Be brief.")
    assert (team.settled(run), project.calls) == ("Suspended", [])
    assert (team.answer(run, approve=True), len(project.calls)) == ("Suspended", 1)
    assert "Be brief." in project.envelope(1)
    assert project.json("status")["outcome"] == "escalated" and "which file?" in team.form(run)
    assert team.post(f"/flow_runs/{run}/resume", run_input={"sign_off": "  "})["status"] == "REJECT"
    assert (team.answer(run, guidance="Write out."), len(project.calls)) == ("Suspended", 2)
    assert "Write out." in project.envelope(2)
    assert (team.answer(run, sign_off="A maintainer"), len(project.calls)) == ("Proved", 2)

    def steps():
        return {(task["name"], task["state_name"]) for task in team.of_run("task_runs", run)}

    until(
        lambda: (
            {("beat 1 · act · a", "Blocked"), ("beat 2 · gate · r", "Proved"), ("beat 2 · decide", "Escalated")}
            <= steps()
        )
    )
    assert "forms" in team.get(f"/flow_runs/{run}")["tags"]
    cards = sorted(artifact["key"] or artifact["type"] for artifact in team.of_run("artifacts", run))
    assert cards == ["audit-forms", "beat-1-forms", "beat-2-forms", "progress"]
    until(lambda: team.events("donewhen.goal.proved", "forms"))


def test_cancel_ends_the_agent_and_retry_goes_on_from_the_cursor(team, project):
    project.goal(WROTE, agent='[ $N != 1 ] || { echo $$ > "$SIDE/pid"; sleep 300; }; echo $DONEWHEN_ITERATION > out')
    run = team.start("goal-loop/run", project.goal_file, approve=True)
    pid = project.heard("pid")
    team.post(f"/flow_runs/{run}/set_state", state={"type": "CANCELLING"})
    assert team.settled(run) == "Cancelled"
    until(lambda: not is_alive(pid))
    assert (team.retry(run), (project.root / "out").read_text()) == ("Proved", "2\n")


def test_a_regression_is_announced_once_and_the_example_automation_sends_it(team, project):
    posts = queue.Queue()

    class Webhook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(200)
            self.end_headers()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        team.command("python", "examples/notify.py", f"http://127.0.0.1:{site.server_port}/")
        project.goal(WROTE, agent="echo a > out", id="watched")
        assert team.settled(team.start("goal-loop/run", project.goal_file, approve=True)) == "Proved"
        project.sh("rm out")
        assert [team.settled(team.start("completion-audit/audit", project.goal_file)) for _ in "12"] == ["Unproved"] * 2
        assert posts.get(timeout=120) == "watched: donewhen.requirement.regressed r\nout does not exist"
        site.shutdown()
    team.api.delete(f"/automations/{team.post('/automations/filter')[0]['id']}")
    until(lambda: len(team.events("donewhen.goal.unproved", "watched")) == 2)
    (event,) = team.events("donewhen.requirement.regressed", "watched")
    assert (event["resource"]["requirement"], event["resource"]["status"]) == ("r", "missing")
    assert (
        f"broken since {event['payload']['since']}"
        in team.events("donewhen.goal.unproved", "watched")[0]["payload"]["reason"]
    )
    assert event["payload"]["last_proved_tree"] == team.events("donewhen.goal.proved", "watched")[0]["payload"]["tree"]


def test_credentials_in_a_url_reach_no_log_state_or_artifact(team):
    run = team.start(
        "completion-audit/audit", "goal.yaml", repo=f"http://me:made-up-pass@127.0.0.1:{free_port()}/a.git"
    )
    assert team.settled(run) == "Error"
    logs = until(
        lambda: [
            log
            for log in team.post("/logs/filter", logs={"flow_run_id": {"any_": [run]}})
            if "Finished" in log["message"]
        ]
    )
    assert "git clone failed" in logs[0]["message"]
    logs = team.post("/logs/filter", logs={"flow_run_id": {"any_": [run]}})
    kept = [
        logs,
        team.get(f"/flow_runs/{run}")["state"],
        team.of_run("artifacts", run),
        (team.home / "log").read_text(),
    ]
    assert "made-up-pass" not in json.dumps(kept)


def test_a_schedule_that_a_person_added_outlasts_deploying_again(team):
    path = f"/deployments/{team.get('/deployments/name/drain-inbox/drain')['id']}/schedules"
    team.api.post(path, json=[{"schedule": {"cron": "0 0 1 1 *"}, "active": False}]).raise_for_status()
    team.command("python", "scripts/deploy.py")
    assert [(each["schedule"]["cron"], each["active"]) for each in team.get(path)] == [("0 0 1 1 *", False)]
    assert len(team.get("/deployments/name/completion-audit/audit")["schedules"]) == 1


def test_an_exhausted_run_keeps_its_name_and_says_plainly_how_to_go_on(team, project):
    rows = [{"id": "r", "checks": [WROTE]}, {"id": "review", "checks": [{"signoff": "Read"}]}]
    project.goal(requirements=rows, agent="echo 'BLOCKED: which file.'", limits={"runs": 1})
    run = team.start("goal-loop/run", f"{project.goal_file} \n", name="my-try", approve=True)
    assert team.settled(run) == "Exhausted"
    found = team.get(f"/flow_runs/{run}")
    assert (found["name"], found["state"]["message"]) == (
        "my-try",
        "the limit of 1 run is reached; a sign-off is open for review; a is blocked: which file. "
        "To go on, run it again with a higher total of `runs`.",
    )
    assert [each["data"] for each in team.of_run("artifacts", run) if each["type"] == "progress"] == [0]

    def logs():
        return json.dumps(team.post("/logs/filter", logs={"flow_run_id": {"any_": [run]}}))

    until(lambda: not is_alive(found["infrastructure_pid"].rpartition(":")[2]) and "To go on" in logs())
    assert "Traceback" not in logs()


@pytest.mark.long
def test_a_form_goes_through_while_beats_keep_the_database_busy(team, project):
    path = f"{team.url}/deployments/{team.get('/deployments/name/drain-inbox/drain')['id']}/create_flow_run"
    later = {"state": {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}}
    project.goal("cat n; false", agent='echo $N | tee n > "$SIDE/up"', limits={"runs": 999})
    with project.start("run", "--yes"):
        project.heard("up")
        assert {httpx.post(path, json=later, auth=team.api.auth, timeout=60).status_code for _ in range(60)} == {201}


def test_a_bad_goal_file_ends_in_an_error_of_one_line_and_is_announced(team, project):
    run = team.start("goal-loop/run", project.write({"bad.yaml": "objective: ["}).root / "bad.yaml")
    assert team.settled(run) == "Error" and "bad" in team.get(f"/flow_runs/{run}")["tags"]
    until(lambda: "Finished" in str(team.post("/logs/filter", logs={"flow_run_id": {"any_": [run]}})))
    assert "Traceback" not in str(team.post("/logs/filter", logs={"flow_run_id": {"any_": [run]}}))
    assert "bad.yaml" in until(lambda: team.events("donewhen.goal.error", "bad"))[0]["payload"]["reason"]


class Ui:
    def __init__(self, team, page, shots):
        self.team, self.page, self.shots = team, page, shots

    def open(self, path):
        self.page.goto(f"{self.team.url.removesuffix('/api')}/v2/{path}")

    def shoot(self, name):
        self.page.screenshot(path=self.shots / f"{name}.png", animations="disabled")

    def form(self, run):
        self.team.form(run)
        self.open(f"runs/flow-run/{run}")
        self.page.get_by_role("button", name="Open menu").first.click()
        self.page.get_by_role("menuitem", name="Resume").click()
        form = self.page.get_by_role("dialog", name="Resume Flow Run")
        expect(form.get_by_text("needs you")).to_be_visible()
        return form

    def too_wide(self, part):
        """The text of each block of code, table or paragraph that a person cannot read without scrolling sideways."""
        is_cut = "each => each.innerText && each.scrollWidth > each.parentElement.clientWidth + 1"
        return part.locator("pre, table, p, li").evaluate_all(
            f"all => all.filter({is_cut}).map(each => each.innerText)"
        )

    def decide(self, form, choice):
        form.get_by_label("Your decision").click()
        self.page.get_by_role("option", name=choice).click()

    def resume(self):
        with self.page.expect_response(re.compile("/resume")) as reply:
            self.page.get_by_role("dialog").get_by_role("button", name="Resume").click()
        return reply.value.json()["status"]

    def submit(self, run):
        assert self.resume() == "ACCEPT"
        return self.team.settled(run)

    def is_refused(self, lacking):
        assert self.resume() == "REJECT"
        expect(self.page.get_by_text(f"{lacking}' is a required")).to_be_visible()


@pytest.fixture
def ui(team, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking", "--disable-quic"]
        )
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(90_000)
        page.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())
        ui = Ui(team, page, Path(os.environ.get("SCREENSHOTS", tmp_path)))
        ui.open("login")
        page.locator("input[type=password]").fill(team.settings["PREFECT_API_AUTH_STRING"])
        page.keyboard.press("Enter")
        page.wait_for_url(lambda url: "login" not in url)
        yield ui
        browser.close()


def test_in_a_browser_a_run_is_started_approved_and_read(team, project, ui):
    rows = [{"id": "tests", "description": "The suite passes", "checks": [PYTEST]}]
    wrong = edit("shop.py", ":-1", "1:")
    script = f"if [ $N = 1 ]; then {wrong}; else git checkout -q shop.py; {FIX}; fi; echo 'All done. <img src=x>'"
    agents = [project.agent(script, "scripted") | {"run": "bash ../side/scripted.sh"}]
    project.goal(requirements=rows, agents=agents, id="shop", objective="Make total() count every price.")
    page = ui.page
    ui.open(f"deployments/deployment/{team.get('/deployments/name/goal-loop/run')['id']}/run")
    expect(page.get_by_text("Its path on the worker")).to_be_visible()
    page.get_by_label("Run name").fill("shop")
    ui.shoot("form")
    page.get_by_role("textbox").filter(has_text="goal.yaml").fill(f"{project.goal_file} ")
    with page.expect_response(re.compile("create_flow_run")) as created:
        page.get_by_role("button", name="Submit").click()
    run = created.value.json()["id"]
    assert team.settled(run) == "Suspended"
    assert team.get(f"/flow_runs/{run}")["state"]["message"].startswith("Waiting for approval of shop.")

    form = ui.form(run)
    expect(form.get_by_text("Make total() count every price.").first).to_be_visible()
    ui.decide(form, "Approve")
    ui.shoot("approve")
    assert ui.submit(run) == "Proved"
    assert team.events("donewhen.goal.waiting", "shop")

    until(lambda: "beat 2 · decide" in [task["name"] for task in team.of_run("task_runs", run)])
    ui.open(f"runs/flow-run/{run}")
    page.get_by_role("tab", name="Task Runs").click()
    expect(page.get_by_text("beat 2 · gate · tests")).to_be_visible()
    ui.shoot("run")

    artifacts = {artifact["key"]: artifact["id"] for artifact in team.of_run("artifacts", run)}
    ui.open(f"artifacts/artifact/{artifacts['beat-1-shop']}")
    for words in ("All done. <img src=x>", "Why the audit refused it", "+    return sum(prices[1:])"):
        expect(page.get_by_text(words).first).to_be_visible()
    ui.shoot("beat")
    ui.open(f"artifacts/artifact/{artifacts['audit-shop']}")
    expect(page.get_by_role("heading", name="shop: proved").first).to_be_visible()
    expect(page.get_by_role("cell", name="2 tests passed (this check was earlier seen to fail)")).to_be_visible()
    ui.shoot("audit")


@pytest.mark.long
def test_in_a_browser_a_long_contract_leaves_the_choice_in_sight_and_retry_asks_again(team, project, ui):
    rows = [{"id": f"r{n}", "checks": [{"file": f"out{n}"}]} for n in range(40)]
    objective = "Mend _a_ and *b*, as https://a.example/_c_?d=*&e says."
    project.goal(requirements=rows, objective=objective + " And more." * 100, id="long")
    run = team.start("goal-loop/run", project.goal_file)
    assert team.settled(run) == "Suspended"
    form = ui.form(run)
    expect(form.get_by_label("Your decision")).to_be_in_viewport(ratio=1)
    assert objective in form.inner_text() and not form.get_by_role("link").count()
    ui.is_refused("approve")
    form.get_by_text("Read the contract").click()
    expect(form.get_by_text("out39")).to_be_visible()
    ui.decide(form, "Decline")
    assert ui.submit(run) == "NeedsApproval"
    assert team.get(f"/flow_runs/{run}")["state"]["message"] == "a person declined the contract, so nothing was run"
    assert team.retry(run) == "Suspended"


@pytest.mark.long
def test_in_a_browser_an_exhausted_runs_change_is_accepted_and_what_is_switched_on_is_signed(team, project, ui):
    rows = [{"id": "tests", "checks": [PYTEST]}, {"id": "review", "checks": [{"signoff": "I read it."}]}]
    rows += [{"id": "legal", "required": False, "checks": [{"signoff": "Legal agrees"}]}]
    project.goal(requirements=rows, agent=WEAKEN, limits={"runs": 1}, id="totals")
    run = team.start("goal-loop/run", project.goal_file, name="totals", approve=True)
    assert team.settled(run) == "Suspended"
    form = ui.form(run)
    expect(form.get_by_text("+    assert total([1, 2, 4]) == 3").first).to_be_visible()
    form.get_by_label("Accept as").fill("A maintainer")
    form.get_by_label("Accept as").evaluate("field => field.scrollIntoView(false)")
    ui.shoot("accept")
    form.get_by_role("switch", name="Sign review").click()
    ui.is_refused("Your name, under Sign off as")
    form.get_by_label("Sign off as").fill("A maintainer")
    assert (ui.submit(run), len(project.calls)) == ("Proved", 1)
    result = Result(**project.json("status"))
    assert (row(result, "review").status, row(result, "legal").status) == ("proved", "missing")
    assert "accepted by A maintainer" in row(result, "protected-files").evidence


@pytest.mark.long
def test_in_a_browser_a_drain_is_given_up_and_the_next_is_guided_and_signed(team, project, ui):
    rows = [{"id": "r", "checks": [WROTE]}, {"id": "review", "checks": [{"signoff": "Read"}]}]
    agent = f"[ $N -lt 3 ] && echo 'BLOCKED: how?' || {{ echo $N > out; echo '{RECORD}'; }}"
    project.write({"in/1": "one"}).goal(requirements=rows, agent=agent, inbox="in")
    run = team.start("drain-inbox/drain", project.goal_file, approve=True)
    assert team.settled(run) == "Suspended"
    ui.form(run).get_by_role("switch", name="Give up").click()
    assert (ui.submit(run), len(project.calls), list(project.read("in"))) == ("Escalated", 1, ["1"])

    run = team.start("drain-inbox/drain", project.goal_file)
    assert team.settled(run) == "Suspended"
    form = ui.form(run)
    form.get_by_label("Guidance").fill("Write out.")
    form.get_by_label("Runs").fill("7")
    assert (ui.submit(run), len(project.calls)) == ("Suspended", 3) and "Write out." in project.envelope(3)
    form = ui.form(run)
    expect(form.get_by_text("0 keeps it at 7.")).to_be_visible()
    form.get_by_role("switch", name="Sign review").click()
    form.get_by_label("Sign off as").fill("A maintainer")
    assert (ui.submit(run), len(project.calls)) == ("Proved", 3)
    assert team.get(f"/flow_runs/{run}")["state"]["message"].endswith("(1 acknowledged, 0 pending)")


@pytest.mark.long
def test_in_a_browser_a_long_test_name_stays_inside_the_audit(team, project, ui):
    name = "test_the_total_of_a_basket_with_several_prices_counts_the_last_of_them_too"
    project.write({"tests/test_long.py": f"def {name}():\n    assert False\n"}).goal(PYTEST, id="wide")
    run = team.start("completion-audit/audit", project.goal_file)
    assert team.settled(run) == "Unproved"
    ui.open(f"artifacts/artifact/{team.of_run('artifacts', run)[0]['id']}")
    expect(ui.page.get_by_role("cell", name="contradicted")).to_be_visible()
    table = ui.page.get_by_role("table").first
    side = ui.page.get_by_role("link", name="audit-wide").last.bounding_box()
    assert name in table.inner_text().replace("\u200b", "")
    assert table.evaluate("table => table.getBoundingClientRect().left + table.scrollWidth") <= side["x"]


@pytest.mark.long
def test_in_a_browser_each_form_of_a_list_is_answered(team, project, ui):
    long_line = "Prices are in cents, and each of them is counted once, however long the basket may be."
    agent = f"""case $DONEWHEN_TASK in
        1) {FIX}; echo 'DISPUTE: test_text: nobody asked for text';;
        2) if grep -q 'In cents' "$SIDE/envelope-$N"; then echo '{long_line}' > GUIDE; echo 'NO TEST: it is prose'
           else echo 'BLOCKED: which unit?'; fi;;
        3) echo '{long_line}' > LICENCE; echo 'NO TEST: it is law'; echo 'BLOCKED: the licence is protected';;
        esac"""
    titles = ["Count every price", "Write the guide", "Reword the licence"]
    project.write({"tasks.md": "".join(f"- [ ] {title}\n" for title in titles), "LICENCE": "Old.\n"})
    examiner = project.agent(EXAMINES, "examiner")
    project.goal(PYTEST, agent=agent, examiner=examiner, tasks="tasks.md", protect=["LICENCE"], id="release").commit()
    run = team.start("goal-loop/run", project.goal_file, name="release")
    assert team.settled(run) == "Suspended"

    def form_with(*words):
        form = ui.form(run)
        for each in words:
            expect(form.get_by_text(each).last).to_be_visible()
        assert not ui.too_wide(form)
        return form

    ui.decide(form_with("needs your approval"), "Approve")
    assert ui.submit(run) == "Suspended"

    form = form_with("def test_text():", "nobody asked for text", "Totals are printed.")
    form.get_by_role("switch", name="Dismiss").click()
    form.get_by_label("Sign off as").fill("A maintainer")
    assert ui.submit(run) == "Suspended"

    form_with("task 2: a is blocked: which unit?").get_by_label("Guidance").fill("In cents.")
    assert ui.submit(run) == "Suspended"

    form_with("task 3: a is blocked", "-Old.").get_by_label("Accept as").fill("A maintainer")
    assert ui.submit(run) == "Suspended"

    calls = project.calls
    form = form_with("only signatures are open", "it is prose", "it is law", "+Prices are in cents")
    form.get_by_text("To sign: task 2").evaluate("heading => heading.scrollIntoView()")
    ui.shoot("tasks")
    form.get_by_label("Sign off as").fill("A maintainer")
    ui.is_refused("A switch for what you sign")
    for task in "23":
        form.get_by_role("switch", name=f"Sign task {task}").click()
    assert (ui.submit(run), project.calls.count("a")) == ("Proved", calls.count("a"))
    assert "[ ]" not in (project.root / "tasks.md").read_text()
    ui.open(f"runs/flow-run/{run}")
    ui.page.get_by_role("tab", name="Subflow Runs").click()
    for number, title in enumerate(titles, 1):
        expect(ui.page.get_by_role("link", name=f"task {number} · {title}").first).to_be_visible()
