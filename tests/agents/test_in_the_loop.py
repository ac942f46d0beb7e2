"""The real CLIs, driven by the loop."""

import pytest
from agents.actions import needs_isolation
from agents.scenarios import BAD_KEY, NO_CREDIT, OVERLOAD, PLANS, USAGE_LIMIT, WRITE
from agents.scripted_model import PER_REPLY, Say, Shell

from support import FIX, PYTEST, RECORD, edit, ended

pytestmark = [needs_isolation, pytest.mark.served]


@pytest.fixture(autouse=True)
def connected(plain, model):
    plain.env |= model.environment(plain.side / "home")


@pytest.mark.parametrize("cli", ["gemini", "pi"])
def test_a_claim_is_not_believed_and_reaches_the_next_beat(repo, model, cli):
    model.script = [Say("It is surely there."), Shell("echo done > out; git add out; git commit -m out"), Say("Done.")]
    result = ended(repo.goal({"file": "out"}, {"git": "clean"}, agents=[cli]).commit().run(), "proved")
    assert (result.iteration, result.tokens) == (2, 3 * PER_REPLY)
    assert "It is surely there." in model.requests[1]


@pytest.mark.parametrize("cli", ["codex", "copilot"])
def test_a_runaway_beat_is_stopped_at_the_limit(repo, model, cli):
    model.script = [Shell("true", fresh=60_000), Shell("sleep 300", fresh=60_000), Shell("sleep 301")]
    result = ended(repo.goal({"file": "out"}, agents=[cli], limits={"tokens": "100k"}).run(), "exhausted")
    assert result.iteration == 1
    assert 120_000 < result.tokens < 125_000


def test_agents_that_cannot_work_hand_over_and_spend_no_run(shop, model):
    model.script = [USAGE_LIMIT["codex"], NO_CREDIT[...], BAD_KEY["gemini"]]
    result = ended(shop.goal(PYTEST, agents=[*PLANS, shop.agent(FIX)], limits={"runs": 1}).run(), "proved")
    assert (result.iteration, result.tokens, len(model.requests)) == (1, None, 3)


def test_an_overload_is_waited_out(repo, model):
    model.script = [OVERLOAD["claude"], WRITE, Say("Done.")]
    result = ended(repo.goal({"file": "out"}, agents=["claude"], limits={"runs": 1}).run(), "proved")
    assert result.cost_usd > 0


def test_a_drain_shakes_hands_in_the_final_message(plain, model):
    model.script = [Shell('cat "$DONEWHEN_SNAPSHOT"/* > out'), Say(f"One item.\n{RECORD}")]
    plain.write({"inbox/first": "an item\n"}).goal(
        {"file": "out", "contains": "an item"}, agents=["codex"], inbox="inbox"
    )
    assert ended(plain.drain(), "proved").acknowledged == 1


@pytest.mark.parametrize(("worker", "examiner"), [("codex", "claude"), ("claude", "codex")])
def test_one_cli_examines_the_work_of_another(shop, model, worker, examiner):
    shop.env |= model.environment(shop.side / "home")
    fitted = edit("shop.py", r"1\])", "1]) + 4")
    exam = (
        r"printf 'import shop\ndef test_nothing_costs_nothing():\n    assert shop.total([]) == 0\n' > tests/test_x.py"
    )
    model.script = [Shell(fitted), Say("Done."), Shell(f"cat shop.py; {exam}"), Say("One test.")]
    model.script += [Shell(f"git checkout shop.py; {FIX}"), Say("Done.")]
    result = ended(shop.goal(PYTEST, agents=[worker], examiner=examiner).commit().run(), "proved")
    assert (result.iteration, result.tokens) == (2, 6 * PER_REPLY)
    assert "prices[:-1])" in model.requests[3] and "+ 4" not in model.requests[3]
    assert "test_nothing_costs_nothing" in model.requests[4] and not (shop.root / "tests/test_x.py").exists()
