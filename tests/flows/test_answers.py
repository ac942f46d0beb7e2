"""What becomes of the answers to a deployed run's forms."""

import json

import pytest

from donewhen.flows import drain_inbox
from support import FIX, PYTEST, RECORD, WEAKEN, edit
from team import EXAMINES, Deployed

pytestmark = [pytest.mark.served, pytest.mark.slow]

WROTE = {"file": "out"}
ASKS_FIRST = """grep -q 'Write out' "$SIDE/envelope-$N" && echo $N > out || echo 'BLOCKED: which file?'"""
DRAINS = f"{ASKS_FIRST}; [ ! -e out ] || echo '{RECORD}'"
FREE_TASKS = json.dumps({"tasks": [{"id": id, "title": id, "status": "pending", "dependencies": []} for id in "ab"]})
TASK_IS_DONE = 'test -e "done-$DONEWHEN_TASK" || test -z "$DONEWHEN_TASK"'


@pytest.fixture
def team(shop):
    return Deployed(shop)


def progress(team, run):
    return [each["data"] for each in team.of_run("artifacts", run) if each["type"] == "progress"]


def statuses(project):
    with project.store() as store:
        return [task.status for task in store.status().tasks]


def test_an_answer_outlasts_a_typo_in_the_goal_file(team, shop):
    sound = shop.goal(WROTE, agent=ASKS_FIRST).goal_file.read_text()
    run = team.run()
    shop.write({"goal.yaml": "objective: ["})
    assert team.answer(run, guidance="Write out.") == "Error"
    shop.write({"goal.yaml": sound})
    assert (team.retry(run), len(shop.calls)) == ("Proved", 2)
    assert (team.retry(run), len(shop.calls)) == ("Proved", 2)


def test_a_question_that_another_run_has_settled_says_so(team, shop):
    shop.goal(WROTE, agent=ASKS_FIRST)
    first, second, third = (team.run() for _ in range(3))
    assert team.answer(first, guidance="Write out.") == "Proved"
    assert (team.answer(second, guidance="Start again."), len(shop.calls)) == ("Proved", 2)
    assert "was settled" in team.state(second)["message"]
    shop.sh("rm out")
    assert team.answer(third, give_up=True) == "Unproved"


def test_a_late_answer_gets_the_question_that_stands_now(team, shop):
    shop.goal(WROTE, agent='echo "BLOCKED: question $N"')
    first, second = (team.run() for _ in range(2))
    team.answer(first, guidance="One.")
    assert (team.answer(second, guidance="Two."), len(shop.calls)) == ("Suspended", 2)
    assert "was settled" in team.form(second) and "question 2" in team.form(second)


def test_a_settled_drain_counts_what_is_pending_now(team, shop):
    shop.write({"in/1": "one"}).goal(WROTE, agent=DRAINS, inbox="in")
    first, second = (team.run(drain_inbox) for _ in range(2))
    assert team.answer(first, guidance="Write out.") == "Proved"
    team.answer(second, give_up=True)
    assert "was settled" in team.state(second)["message"] and "0 pending" in team.state(second)["message"]


def test_an_item_whose_agent_asks_is_tried_with_the_answer(team, shop):
    shop.write({"in/1": "one"}).goal(WROTE, agent=DRAINS, inbox={"path": "in", "set_aside": "bad"})
    run = team.run(drain_inbox)
    assert team.answer(run, guidance="Write out.") == "Proved" and "1 acknowledged" in team.state(run)["message"]


def test_an_item_that_gets_no_answer_is_set_aside_and_nobody_is_asked_again(team, shop):
    shop.write({"in/1": "one"}).goal(WROTE, agent=DRAINS, inbox={"path": "in", "set_aside": "bad"})
    assert [team.state(team.run(drain_inbox))["name"] for _ in range(2)] == ["Suspended", "Escalated"]
    assert list(shop.read("bad").values()) == [b"one"]


def test_guidance_for_an_exhausted_goal_asks_for_runs(team, shop):
    shop.goal(WROTE, agent=ASKS_FIRST, limits={"runs": 1}).run()
    run = team.run(guidance="Write out.")
    assert "until you raise Runs" in team.form(run)
    assert team.answer(run, runs=2) == "Proved"


def test_a_sign_off_is_asked_for_after_the_last_run(team, shop):
    shop.goal(WROTE, {"signoff": "Read"}, agent="echo news > out", limits={"runs": 1})
    run = team.run()
    assert "+news" in team.form(run) and team.answer(run, sign_off="Ann") == "Proved"


def test_work_that_no_test_shows_is_read_and_signed(team, shop):
    shop.sh(FIX)
    shop.goal(PYTEST | {"fail_to_pass": True}, agent="echo Hello > GUIDE; echo 'NO TEST: it is prose'").commit()
    run = team.run()
    assert "+Hello" in team.form(run) and "no test can show it: it is prose" in team.form(run)
    assert (team.answer(run, sign_off="Ann"), len(shop.calls)) == ("Proved", 1)


def test_a_contract_that_changed_while_it_waited_says_how(team, shop):
    shop.goal(WROTE, agent="echo a > out", limits={"runs": 2})
    run = team.run(approve=False)
    shop.goal(WROTE, agent="echo a > out", limits={"runs": 3})
    assert (team.answer(run, approve=True), shop.calls) == ("Suspended", [])
    assert "limits.runs: 2 → 3" in team.form(run)
    assert team.answer(run, approve=True) == "Proved"


def test_an_agents_rewording_of_the_goal_is_accepted_and_approved(team, shop):
    shop.goal(WROTE, agent=f"echo a > out; {edit('goal.yaml', 'Make it work', 'Do it')}; echo 'BLOCKED: reworded'")
    run = team.run()
    assert team.answer(run, accept="Ann") == "Suspended" and "needs your approval" in team.form(run)
    assert (team.answer(run, approve=True), len(shop.calls)) == ("Proved", 1)


@pytest.mark.parametrize("fields", [{}, {"tasks": "tasks.md"}])
def test_a_change_that_a_person_has_edited_since_is_shown_again(team, shop, fields):
    shop.write({"tasks.md": "- [ ] Mend it\n"})
    shop.goal(PYTEST, agent=f"{WEAKEN}; echo 'BLOCKED: the test is wrong'", **fields).commit()
    run = team.run()
    (percent,) = progress(team, run)
    assert percent < 100
    shop.sh("echo '# mine' >> tests/test_shop.py")
    assert team.answer(run, accept="Ann") == "Suspended" and "+# mine" in team.form(run)
    assert (team.answer(run, accept="Ann"), len(shop.calls)) == ("Proved", 1)


def test_a_form_whose_question_cannot_be_read_is_asked_again(team, shop):
    shop.goal(WROTE, agent=ASKS_FIRST)
    run = team.run()
    key = team.state(run)["state_details"]["pause_key"]
    team.api.delete(f"/flow_runs/{run}/input/{key}-asked").raise_for_status()  # as an older version leaves it
    assert team.answer(run, guidance="Write out.") == "Suspended" and "older version" in team.form(run)
    assert team.answer(run, guidance="Write out.") == "Proved"


def test_each_task_keeps_its_runs_when_a_form_wakes_the_list(team, shop):
    agent = """[ $N = 2 ] && echo 'BLOCKED: how?' || touch "done-$DONEWHEN_TASK" """
    shop.write({"tasks.md": "- [ ] A\n- [ ] B\n- [ ] C\n"}).goal(TASK_IS_DONE, agent=agent, tasks="tasks.md").commit()
    run = team.run()
    assert (team.answer(run, guidance="So."), progress(team, run)) == ("Proved", [100])
    ends = [("task 1 · A", "Proved"), ("task 2 · B", "Escalated"), ("task 2 · B", "Proved"), ("task 3 · C", "Proved")]
    assert team.subflows(run) == ends


@pytest.mark.parametrize(("skips", "left"), [(0, ["proved", "stopped"]), (1, ["stopped", "proved"])])
def test_a_signature_proves_the_task_that_the_form_shows(team, shop, skips, left):
    shop.write({"tasks.json": FREE_TASKS})
    rows = [{"id": "r", "checks": [TASK_IS_DONE]}, {"id": "review", "checks": [{"signoff": "Read"}]}]
    shop.goal(requirements=rows, agent='echo "of $DONEWHEN_TASK" > "done-$DONEWHEN_TASK"', tasks="tasks.json").commit()
    run = team.run()
    if skips:
        team.answer(run, skip=True)
    assert f"+of {'ab'[skips]}" in team.form(run) and f"+of {'ba'[skips]}" not in team.form(run)
    assert (team.answer(run, sign_off="Ann"), statuses(shop), len(shop.calls)) == ("Suspended", left, 2)


def test_signing_one_task_starts_no_agent_on_another(team, shop):
    agent = "[ $N = 1 ] && echo hi > GUIDE && echo 'NO TEST: it is prose' || echo 'BLOCKED: how?'"
    shop.write({"tasks.md": "- [ ] A\n- [ ] B\n"}).sh(FIX)
    shop.goal(PYTEST | {"fail_to_pass": True}, agent=agent, tasks="tasks.md").commit()
    run = team.run()
    assert team.subflows(run)[0] == ("task 1 · A", "Unsigned")
    assert (team.answer(run, sign_off="Ann"), len(shop.calls)) == ("Suspended", 2)
    assert statuses(shop) == ["proved", "stopped"]


def test_the_dispute_of_a_task_that_was_put_aside_is_shown_and_ruled_on(team, shop):
    examiner = shop.agent(EXAMINES, "examiner")
    agent = f"[ $DONEWHEN_TASK = b ] && echo 'BLOCKED: how?' || {{ {FIX}; echo 'DISPUTE: test_text: not asked'; }}"
    shop.write({"tasks.json": FREE_TASKS}).goal(PYTEST, agent=agent, examiner=examiner, tasks="tasks.json").commit()
    run = team.run()
    assert all(words in team.form(run) for words in ("def test_text", "not asked", "Totals are printed."))
    (switch,) = (name for name in team.form(run, "schema")["properties"] if name.startswith("dismiss"))
    team.answer(run, sign_off="Ann", **{switch: True})
    assert statuses(shop) == ["proved", "stopped"]
