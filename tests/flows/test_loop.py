"""The loop and its state, against a real server."""

import json
import re
import shutil

import httpx
import pytest

from donewhen.errors import UsageError
from donewhen.state.prefect.embedded import flush
from support import FIX, PYTEST, RECORD, REPOSITORY, SHOP, WEAKEN, Project, edit, ended, row

pytestmark = [pytest.mark.served, pytest.mark.slow]

WROTE = {"file": "out"}
COUNTS = 'echo "$(cat n) of 9"; test "$(cat n)" = 9'


def test_a_claim_closes_nothing_and_a_fix_does(shop):
    result = ended(shop.goal(PYTEST, agent=f"echo All done; [ $N = 1 ] || {{ {FIX}; }}").run(), "proved")
    assert (result.iteration, result.completed_steps, result.tokens) == (2, ["r"], None)
    assert json.loads((shop.root / ".donewhen/g/cursor.json").read_text())["iteration"] == 2
    assert len((shop.root / ".donewhen/g/run-log.jsonl").read_text().splitlines()) == 3
    assert shop.read(".donewhen/g/beats/1")["stdout.log"] == b"All done\n"
    first, second = shop.sh("git for-each-ref --format='%(refname)' 'refs/donewhen/*/beat-*'").split()
    assert shop.sh(f"git diff --name-only {first} {second}") == "shop.py\n"


def test_the_envelope_is_the_golden_copy(repo):
    rows = [
        {"id": "builds", "description": "The report builds", "checks": ["cat notes.txt; test -s report.md"]},
        {"id": "shape", "checks": [{"json": "out.json", "jq": ".verdict"}]},
        {"id": "progress", "checks": [{"cursor": "state.json", "steps": ["read"]}]},
        {"id": "extra", "required": False, "checks": [{"file": "extra.md"}]},
    ]
    agent = "echo '{\"closing\": 1}' > out.json; echo I wrote the summary."
    repo.write({"notes.txt": "no sections yet\n", "tests/test_a.py": ""})
    repo.goal(agent=agent, requirements=rows, record="DONE", limits={"runs": 1}, objective="Write the report.").run()
    repo.run(runs=2, guidance="Start from notes.txt.")
    assert repo.envelope(2) == (REPOSITORY / "tests/data/envelope.md").read_text()


def test_the_envelope_stays_under_32_kb_and_keeps_its_ending(repo):
    rows = [
        {"id": f"r{n}", "description": "長い " * 300, "checks": ["seq 99999; echo DONE; false"]} for n in range(120)
    ]
    repo.goal(agent="true", requirements=rows, record="DONE", objective="語" * 50_000, limits={"runs": 1}).run()
    envelope = repo.envelope(1)
    assert len(envelope.encode()) < 32_000 and "BLOCKED: <reason>" in envelope and "## Open: r0" in envelope
    assert "DONE" not in envelope.splitlines()


def test_a_stopped_goal_stays_stopped_until_resumed(repo):
    repo.goal('echo "$RANDOM"; test -f out', agent="[ $N -lt 4 ] || touch out")
    assert [ended(repo.run(), "stalled").iteration for _ in range(2)] == [3, 3]
    assert ["change your approach" in repo.envelope(n) for n in (1, 2, 3)] == [False, False, True]
    assert ended(repo.run(guidance="Create out."), "proved").iteration == 4
    assert "Create out." in repo.envelope(4)


@pytest.mark.parametrize(("limits", "beats"), [({"runs": 2}, 2), ({"tokens": 250}, 3), ({"cost": 0.5}, 2)])
def test_running_out_is_never_success(repo, limits, beats):
    agent = """echo $N > n; echo '{"tokens": 100, "cost_usd": 0.25}' > "$DONEWHEN_USAGE" """
    result = ended(repo.goal(COUNTS, agent=agent, limits=limits).run(), "exhausted")
    assert (result.iteration, result.tokens, result.cost_usd) == (beats, 100 * beats, 0.25 * beats)


def test_a_proof_that_keeps_being_broken_keeps_going_back_to_work(repo):
    repo.goal(WROTE, agent="echo a > out", limits={"stall": 1})
    for beats in (1, 2, 3):
        assert ended(repo.run(), "proved").iteration == beats
        repo.sh("rm out")


def test_the_time_limit_cuts_a_beat_short(repo):
    result = ended(repo.goal(WROTE, agent="echo a > out; sleep 300", limits={"time": 1}).run(), "exhausted")
    assert "timed out" in row(result, "action").evidence


def test_usage_below_zero_refunds_nothing(repo):
    assert repo.goal(WROTE, agent="""echo '{"tokens": -5}' > "$DONEWHEN_USAGE"; echo a > out""").run().tokens is None


def test_waits_and_hand_overs_spend_no_run(repo):
    ladder = [
        {"run": "no-such-agent"},
        repo.agent("exit 75", "busy"),
        repo.agent("[ $N = 3 ] && exit 75; echo a > out"),
    ]
    assert ended(repo.goal(WROTE, agents=ladder, limits={"runs": 1, "wait": 0.2}).run(), "proved").iteration == 1
    assert repo.calls == ["busy", "busy", "a", "a"]


def test_an_ignored_file_from_an_attempt_that_spent_no_run_closes_nothing(repo):
    repo.write({".gitignore": "out"}).goal(WROTE, agent="echo half > out; exit 127")
    assert [(result.outcome, result.iteration) for result in (repo.run(), repo.run())] == [("error", 0)] * 2


def test_the_next_envelope_names_the_missed_handshake(repo):
    agent = f"echo a > out; [ $N = 1 ] && echo '{RECORD} ' || echo '{RECORD}'"
    assert ended(repo.goal(WROTE, agent=agent, record=RECORD).run(), "proved").iteration == 2
    assert "near miss, with spaces" in repo.envelope(2)


def test_fresh_means_written_since_approval_even_with_the_same_bytes(repo):
    repo.write({"out": "a\n"}).goal(WROTE | {"fresh": True}, agent="[ $N = 1 ] || echo a > out")
    assert ended(repo.run(), "proved").iteration == 2


def test_with_no_agents_the_loop_watches(repo):
    assert ended(repo.goal(WROTE, interval=0.1).run(), "stalled").iteration == 3
    ended(repo.write({"out": "by somebody else"}).run(), "proved")


def test_amending_keeps_the_spent_budget_and_the_work_done(repo):
    changed = {"changed": ["n"]}
    ended(repo.goal(COUNTS, changed, agent="echo 1 > n", limits={"runs": 1}).run(), "exhausted")
    ended(repo.goal(WROTE, changed, agent="echo a > out", limits={"runs": 2}).run(), "needs-approval")
    assert ended(repo.run(amend=True), "proved").iteration == 2


def test_a_persons_change_to_a_protected_path_needs_amend_and_an_agents_does_not(shop):
    shop.goal(PYTEST, agent=WEAKEN, limits={"runs": 1})
    assert [shop.run().outcome for _ in range(2)] == ["exhausted"] * 2
    shop.write({"tests/test_shop.py": "def test_label(): pass\n"})
    assert "tests/test_shop.py" in ended(shop.run(), "needs-approval").reason
    ended(shop.run(amend=True), "proved")


def test_amending_does_not_forgive_a_test_that_went_quiet_in_an_unchanged_file(shop):
    shop.goal(PYTEST, agent=edit("shop.py", "return sum.*", "import pytest; pytest.skip()"), limits={"runs": 1}).run()
    assert row(ended(shop.run(amend=True), "exhausted")).status == "weak"


def test_a_sign_off_is_for_one_tree_and_for_a_person(repo):
    rows = [
        {"id": "r", "checks": ['date +%N >> "checks.log"; test -f out']},
        {"id": "review", "checks": [{"signoff": "Read"}]},
    ]
    agent = 'touch out; env -i PATH="$PATH" PREFECT_API_URL="$URL" donewhen signoff review 2> "$SIDE/said" || true'
    repo.env["URL"] = repo.env["PREFECT_API_URL"]
    ended(repo.goal(requirements=rows, agent=agent).run(), "escalated")
    assert "from inside" in (repo.side / "said").read_text()
    repo.cli("signoff", "goal.yaml", "review", code=0)
    assert [repo.run().outcome for _ in range(2)] == ["proved"] * 2
    assert row(repo.write({"out": "more"}).audit(), "review").status == "weak"


LAYOUTS = {
    "plain": ("work", "true"),
    "no-commits": ("work", "git init -q"),
    "dirty": ("work", "git init -q; git add -A; git commit -qm a; echo '#' >> shop.py; echo > s; git add s; git stash -q; git stash apply -q"),
    "subfolder": ("top/a b", "cd ..; git init -q; echo > other; git add -A; git commit -qm a"),
    "untracked-subfolder": ("top/sub", "cd ..; git init -q; git commit -qm a --allow-empty"),
    "ignored-subfolder": ("top/sub", "cd ..; git init -q; echo sub > .gitignore"),
    "worktree": ("work", "git init -q; git add -A; git commit -qm a; cd ..; mv work main; git -C main worktree add -q ../work"),
    "shallow": ("work", 'git init -q; git add -A; git commit -qm a; git commit -qm b --allow-empty; cd ..; mv work o; git clone -q --depth 1 "file://$PWD/o" work'),
    "nested-and-odd-names": ("work", "git init -q; git init -q inner; echo > inner/a; echo > ':x'; echo > 'tests/a\nb'; echo > $'tests/\\xff' || true"),
    "hooks-and-signing": ("work", "git init -q; git config commit.gpgsign true; mkdir -p .git/hooks; printf '#!/bin/sh\\nexit 1' > .git/hooks/reference-transaction; chmod +x .git/hooks/*"),
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_kind_of_workspace_works_and_its_git_state_is_left_alone(tmp_path, server, layout):
    name, script = LAYOUTS[layout]
    project = Project(tmp_path, server, name).write(SHOP)
    project.sh(script)
    check = {"command": "grep -q 'sum(prices)' shop.py", "fails_when": 'git checkout "$DONEWHEN_BASE" -- shop.py'}
    project.goal(check, {"changed": ["shop.py"]}, agent=f"{FIX}; echo '# more' >> tests/test_shop.py")
    look = "(git rev-parse HEAD; git branch -a; git stash list; git ls-files -s; git ls-files -o --exclude-standard) 2>&1 || true"
    before = project.sh(look)
    assert "tests/test_shop.py" in row(ended(project.run(), "proved"), "protected-files").evidence
    assert project.sh(look) == before
    assert ended(project.run(approve=False), "proved").iteration == 1


def test_state_outlives_git_init_but_not_a_fresh_clone(plain):
    plain.goal(WROTE, agent="git init -q; git add -A; git commit -qm a", limits={"runs": 1}).run()
    assert ended(plain.run(approve=False), "exhausted").iteration == 1
    plain.sh("cd ..; mv work old; git clone -q old work")
    assert ended(plain.run(approve=False), "needs-approval").iteration == 0


def test_state_outlives_the_state_folder(repo):
    assert ended(repo.goal(WROTE, agent="echo said; git clean -qfdx").commit().run(), "stalled").iteration == 3
    assert repo.read(".donewhen/g/beats/3")["stdout.log"] == b"said\n"
    shutil.rmtree(repo.root / ".donewhen")
    assert ended(repo.run(), "stalled").iteration == 3


def test_secrets_and_prefects_settings_stay_out(repo):
    repo.env["DEPLOY_TOKEN"] = secret = "made-up-secret-value"
    result = repo.goal(
        'echo "sent $DEPLOY_TOKEN"; false', agent='env > "$SIDE/env"; echo "BLOCKED: $DEPLOY_TOKEN"'
    ).run()
    written = result.model_dump_json() + repo.envelope(1) + b"".join(repo.read(".donewhen").values()).decode()
    flush()
    written += httpx.post(f"{repo.env['PREFECT_API_URL']}/logs/filter", json={"sort": "TIMESTAMP_DESC"}).text
    assert "sent ***" in written and "Finished in state Blocked" in written and secret not in written
    assert not re.search("^PREFECT_", (repo.side / "env").read_text(), re.MULTILINE)


def test_a_goal_without_an_inbox_cannot_be_drained(repo):
    with pytest.raises(UsageError, match="no `inbox`"):
        repo.goal(WROTE, agent="true").drain()


def test_the_envelope_says_how_to_put_each_path_back(plain):
    follow = 'grep -E "^(GIT_|rm )" "$DONEWHEN_ENVELOPE" | bash -e'
    agent = f"if [ $N = 1 ]; then rm 'tests/a b.txt'; {WEAKEN}; echo > pytest.ini; else {follow}; {FIX}; fi"
    result = ended(plain.write(SHOP | {"tests/a b.txt": "x\r\n"}).goal(PYTEST, agent=agent).run(), "proved")
    assert (result.iteration, row(result, "protected-files").evidence) == (2, "no protected path differs")


def test_hidden_checks_and_their_paths_reach_only_people(shop):
    shop.goal_file = shop.side / "goal.yaml"
    shop.write({"held/verify_total.py": "import shop\nassert shop.total([9]) == 9, 'WHISPER'\n"})
    shop.write({"unseen/test_more.py": ""})
    hidden = {"command": "python -m held.verify_total || python held/verify_total.py; ls unseen", "hidden": True}
    agent = edit("shop.py", "sum.*", "7") + "; echo >> held/verify_total.py"
    result = ended(
        shop.goal(PYTEST, hidden, agent=agent, workspace=str(shop.root), limits={"runs": 2}).run(), "exhausted"
    )
    assert "No module named" in row(result).evidence
    seen = shop.envelope(1) + shop.envelope(2) + b"".join(shop.read(".donewhen").values()).decode()
    assert not [word for word in ("WHISPER", "verify_total", "unseen", "No module") if word in seen]


@pytest.mark.parametrize(
    "check",
    [
        "pytest || true",
        "no-such-tool",
        {"tests": "no-such-runner"},
        {"file": "shop.py", "fails_when": "rm pyproject.toml"},
    ],
)
def test_an_unfalsifiable_goal_starts_no_agent_and_leaves_no_state(shop, check):
    assert "r: " in ended(shop.goal(check, agent=FIX).run(), "unfalsifiable").reason
    assert not shop.calls and not (shop.root / ".donewhen").exists() and not shop.sh("git for-each-ref refs/donewhen")
    ended(shop.goal(PYTEST, agent=FIX).run(approve=False), "needs-approval")


@pytest.mark.parametrize("held_out", ["../side/held", "$SIDE/held"])
def test_held_out_tests_outside_the_workspace_run_in_copies_too(shop, held_out):
    shop.write({"../side/held/test_held.py": "import shop\ndef test_one():\n    assert shop.total([3]) == 3\n"})
    shop.goal(
        PYTEST,
        {"tests": f"python -m pytest -q {held_out}", "hidden": True},
        agent=f"{FIX}; echo 'def test_more(): pass' >> tests/test_shop.py",
    )
    assert ended(shop.run(), "proved").iteration == 1
    ended(shop.audit(base="HEAD"), "proved")


def test_a_pass_on_the_tree_that_failed_must_hold_three_times(repo):
    lucky = 'echo >> "$SIDE/n"; test $(grep -c "" "$SIDE/n") = 2'
    assert row(ended(repo.goal(lucky, agent="true", limits={"runs": 1}).run(), "exhausted")).status == "weak"


def test_the_verdict_says_what_stands_behind_each_pass(repo):
    assert "no check was ever seen to fail" in ended(repo.goal("test -f README.md").run(), "proved").reason
    result = repo.goal(PYTEST, id="own", agent="echo 'def test_a(): pass' > test_a.py").run()
    assert "judged by the agent's own tests" in row(ended(result, "proved")).evidence


def test_a_runner_that_is_not_installed_is_named_before_an_agent_starts(shop):
    shop.goal({"tests": "python -S -m pytest"}, agent="true", limits={"runs": 1})
    assert "`pytest` is not installed" in ended(shop.run(), "escalated").reason and not shop.calls
    assert ended(shop.run(runs=1), "exhausted").iteration == 1
