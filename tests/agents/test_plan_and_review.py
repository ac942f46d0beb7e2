"""Real CLIs as planners and as reviewers, against a scripted model."""

import contextlib
import json

import pytest
from agents.actions import needs_isolation
from agents.scripted_model import PER_REPLY, Call, Say, Shell

from donewhen import Goal
from donewhen.cli.plan import plan

pytestmark = needs_isolation
DRAFT = json.dumps({"requirements": [{"id": "out", "checks": ["sh tests/out.sh"]}]})
READ = {
    "codex": Shell("cat out"),
    "gemini": Call("read_file", {"file_path": "out"}),
    "opencode": Call("read", {"filePath": "out"}),
}


@pytest.fixture(autouse=True)
def connected(repo, model):
    repo.env |= model.environment(repo.side / "home")


@pytest.mark.parametrize("cli", ["codex", "claude"])
def test_it_plans(repo, model, cli, capsys):
    write = f"mkdir tests; echo 'test -f out' > tests/out.sh; touch out; echo '{DRAFT}' > \"$DONEWHEN_PLAN\""
    model.script = [Shell(write), Say("One requirement.")]
    with repo.environment(), contextlib.chdir(repo.root):
        assert plan("Write out", agent=[cli]) == 0
    assert repo.sh("git status --short") == "?? goal.yaml\n?? tests/\n"
    assert [agent.label for agent in Goal.load(repo.goal_file).agents] == [cli]
    assert f"{2 * PER_REPLY:,} tokens" in capsys.readouterr().out


@pytest.mark.parametrize("cli", READ)
def test_it_reviews_and_cannot_write_even_in_its_copy(repo, model, cli):
    verdict = Say('I read it.\n{"verdict": "fail", "findings": ["out:1: too terse"]}')
    model.script = [Shell("echo vandal > out"), READ[cli], verdict]
    check = {"review": "Is it well put?", "by": cli}
    result = repo.write({"out": "the honest text\n"}).goal({"file": "out"}, check).audit()
    assert result.requirements[0].evidence == f"a model's opinion ({cli}): fail, with 1 finding: out:1: too terse"
    assert "the honest text" in model.requests[-1]
    assert (result.tokens, (repo.root / "out").read_text()) == (3 * PER_REPLY, "the honest text\n")
