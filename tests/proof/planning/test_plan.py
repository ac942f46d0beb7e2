"""`donewhen plan`, called in this process, with a scripted planner."""

import contextlib
import json
import os
import shutil

import pytest

from donewhen import Goal
from donewhen.cli.plan import plan
from donewhen.errors import DonewhenError, UsageError
from donewhen.proof.planning.prompt import prompt
from support import FIX, PYTEST, REPOSITORY, row

TEST = "printf 'import shop\\ndef test_tax():\\n    assert shop.tax(50) == 10\\n' > tests/test_tax.py"
UNSEEN = "printf 'import shop\\ndef test_unseen():\\n    assert shop.tax(7315) == 1463\\n' > \"$DONEWHEN_HELD_OUT/test_unseen.py\""
WORK = "printf '\\ndef tax(price):\\n    return price // 5\\n' >> shop.py"
FITTED = "printf '\\ndef tax(price):\\n    return price - 40\\n' >> shop.py"
SKIPS = (
    "printf '\\ndef tax(p):\\n    if p > 99: raise __import__(\"unittest\").SkipTest()\\n    return 10\\n' >> shop.py"
)
OWN = PYTEST | {"cases": "test_tax"}


def draft(*checks, **more):
    content = {"requirements": [{"id": "tax", "description": "tax() is a fifth", "checks": checks}]} | more
    return f'cat > "$DONEWHEN_PLAN" <<END\n{json.dumps(content)}\nEND\n'


@pytest.fixture
def green(shop):
    shop.sh(FIX)
    return shop.commit()


def planned(project, script, objective="Add tax()", before=(), **options):
    with project.environment(), contextlib.chdir(project.root):
        return plan(objective, agent=[*before, project.agent(script)["run"]], **options)


def test_the_prompt_is_the_golden_one():
    golden = REPOSITORY / "tests/data/plan-prompt.md"
    words = prompt("Add tax()", "pytest -q", held_out=True, attempt=2, objection="tax has no checks")
    if os.environ.get("UPDATE_GOLDEN"):
        golden.write_text(words)
    assert words == golden.read_text()


def test_only_the_requirements_the_new_tests_and_their_data_are_kept(green, capsys):
    objective = "  # Tax\n\nIt is a fifth: «20 %».\n\n\tFor invoices."
    green.write({"issue.md": "\ufeff" + objective.replace("\n", "\r\n")}).commit()
    script = f"""{TEST}; {WORK}; echo > tests/test_shop.py; echo 'collect_ignore = []' > tests/conftest.py
        echo "$PWD" > tests/rates.csv; echo '{{"tokens": 1234}}' > "$DONEWHEN_USAGE"; git commit -qam mine\n"""
    script += draft(OWN, {"file": "$PWD/shop.py"}, agents=["codex"], limits={"runs": 999}, protect=["!tests/"])
    objects = green.read(".git")
    assert planned(green, script, "issue.md") == 0
    assert green.read(".git") == objects
    assert green.sh("git status --short --ignored") == "?? goal.yaml\n?? tests/rates.csv\n?? tests/test_tax.py\n"
    assert green.read("tests")["rates.csv"] == f"{green.root}\n".encode()
    goal = Goal.load(green.goal_file)
    assert (goal.objective, goal.limits.runs, goal.protect) == (objective.strip(), 20, [])
    assert [agent.label for agent in goal.agents] == ["a.sh"]
    assert [check.stated for check in goal.checks] == [OWN, {"file": f"{green.root}/shop.py"}, PYTEST]
    out = capsys.readouterr().out
    assert "fails: tests.test_tax::test_tax: AttributeError: module 'shop' has no attribute 'tax'" in out
    assert "Dropped, of the planner's changes: shop.py, tests/conftest.py, tests/test_shop.py" in out
    assert "1,234 tokens" in out


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo 'Here is my plan.'", "no plan was written"),
        (draft({"test": "pytest"}), "$DONEWHEN_PLAN:1: requirements[0].checks[0].test: not a kind of check"),
        (draft(), "tax has no checks"),
        (draft({"file": "new"}) + "exit 1", "did not end normally: exit 1"),
        (draft({"http": "http://127.0.0.1:9/"}), "is for a person to add"),
        ("echo false > verify.sh\n" + draft("bash verify.sh"), "judged by verify.sh, which is dropped"),
        ("echo 'def (' > tests/test_tax.py\n" + draft(PYTEST), "tests/test_tax.py has a syntax error"),
        (draft("grep -q tax shop.py || true"), "cannot fail"),
        (draft({"file": "shop.py"}), "met already"),
        (
            TEST.replace("> tests/test_tax", ">> tests/test_shop") + "\n" + draft(OWN),
            "dropped first: tests/test_shop.py",
        ),
    ],
)
def test_a_draft_that_proves_nothing_goes_back_with_the_reason(green, script, reason):
    assert planned(green, f"if [ $N = 2 ]; then echo 'BLOCKED: which rate?'; exit; fi\n{script}") == 5
    assert reason in green.envelope(2)
    assert green.sh("git status --short --ignored") == ""


def test_after_three_drafts_it_gives_up_and_counts_them_all(repo, capsys):
    assert planned(repo, """echo '{"tokens": 100}' > "$DONEWHEN_USAGE" """) == 3
    assert len(repo.calls) == 3
    assert "Nothing was written (300 tokens)" in capsys.readouterr().out


def test_a_later_draft_keeps_the_tests_and_a_guard_is_shown_as_one(plain, capsys):
    requirements = [{"id": "tests", "checks": ["sh tests/a.sh"]}, {"id": "kept", "checks": [{"file": "README"}]}]
    requirements.append({"id": "more", "required": False, "checks": [{"changed": ["a", "b"], "timeout": "2m"}]})
    script = f"if [ $N = 1 ]; then mkdir tests; echo 'test -f out' > tests/a.sh; exit; fi\n{draft(requirements=requirements)}"
    assert planned(plain.write({"README": "A plain folder."}), script, before=["exit 127"]) == 0
    assert set(plain.read(".")) == {"README", "goal.yaml", "tests/a.sh"}
    assert Goal.load(plain.goal_file).checks[2].timeout == 120
    assert "kept (a guard: it holds today)" in capsys.readouterr().out


@pytest.mark.slow
def test_held_out_tests_refuse_a_fitted_answer_and_never_enter_the_workspace(green):
    script = f"{TEST}\n{draft(OWN)}case $N in 2) echo 'def test_x(): pass' > \"$DONEWHEN_HELD_OUT/test_unseen.py\";; 3) {UNSEEN};; esac"
    assert planned(green, script, hold_out=green.side / "held") == 0
    assert "holds no tests" in green.envelope(2)
    assert "must run and fail today" in green.envelope(3)
    green.goal_file = green.side / "held/goal.yaml"
    with green.approved() as goal:
        for work, status in ((FITTED, "contradicted"), (SKIPS, "weak"), (WORK, "proved")):
            report = goal.after(f"git checkout shop.py; {work}")
            assert row(report, "held-out").status == status
            assert "unseen" not in str(report.public(goal.file.goal).summaries)
    assert green.sh("grep -rl unseen . || git cat-file --batch-all-objects --batch | grep -ac unseen || true") == "0\n"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("go"), reason="needs go")
def test_held_out_tests_of_a_package_that_does_not_build_yet(plain):
    test = 'package tax\nimport "testing"\nfunc Test%s(t *testing.T) { if Tax(%d) != %d { t.Fail() } }\n'
    plain.write({"go.mod": "module tax\n\ngo 1.19\n", "tax.go": "package tax\n"}).commit()
    script = f"echo '{test % ('Seen', 50, 10)}' > tax_test.go; echo '{test % ('Unseen', 100, 20)}' > \"$DONEWHEN_HELD_OUT/more_test.go\"\n"
    assert planned(plain, script + draft({"tests": "go test ./..."}), hold_out=plain.side / "held") == 0
    plain.goal_file = plain.side / "held/goal.yaml"
    with plain.approved() as goal:
        for body, status in (("p - 40", "contradicted"), ("p / 5", "proved")):
            report = goal.after(f"echo 'package tax; func Tax(p int) int {{ return {body} }}' > tax.go")
            assert row(report, "held-out").status == status


@pytest.mark.parametrize(
    ("files", "objective", "hold_out", "cause"),
    [
        ({"goal.yaml": "mine"}, "Add tax()", None, "never overwritten"),
        ({"../held/goal.yaml": "mine"}, "Add tax()", "../held", "never overwritten"),
        ({}, "Add tax()", "held", "inside the project"),
        ({}, "docs/issue.md", None, "is not a file"),
        ({"issue.md": b"\xff\xfe"}, "issue.md", None, "not UTF-8"),
        ({}, " ", None, "empty"),
        ({"tests/test_a.py": "", "Makefile": "test:\n\tfalse\n"}, "Add tax()", None, "tests do not run"),
    ],
)
def test_bad_input_is_refused_before_any_agent_starts(repo, files, objective, hold_out, cause):
    with pytest.raises(UsageError, match=cause):
        planned(repo.write(files), "true", objective, hold_out=hold_out and repo.root / hold_out)
    assert repo.calls == []


def test_a_planner_that_cannot_work_is_no_bad_draft(repo):
    with pytest.raises(DonewhenError, match=r"no agent is able to plan.*tried later"):
        planned(repo, "exit 75")


def test_a_file_that_appeared_meanwhile_is_kept_and_nothing_is_written(repo, monkeypatch):
    monkeypatch.setattr("donewhen.goal.confinement.best_kind", lambda: None)  # the planner stands in for the user
    script = (
        f"mkdir tests; echo false > tests/a.sh; echo mine > '{repo.side}/../work/goal.yaml'\n{draft('sh tests/a.sh')}"
    )
    with pytest.raises(UsageError, match="never overwritten"):
        planned(repo, script)
    assert (repo.goal_file.read_text(), repo.read("tests")) == ("mine\n", {})
