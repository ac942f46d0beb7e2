"""The goal file: what is read, and what is refused."""

import json

import jsonschema
import pytest
import yaml

from donewhen import Goal
from donewhen.errors import UsageError
from support import REPOSITORY

HEAD = "objective: x\nrequirements:\n- id: a\n  checks:\n"
VALID = HEAD + "  - file: a\n"


@pytest.fixture
def load(tmp_path):
    def load(content, name="goal.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Goal.load(tmp_path / name)

    return load


@pytest.mark.parametrize(
    ("content", "line", "said"),
    [
        (VALID + "limts: {}\n", 6, "Did you mean `limits`?"),
        (HEAD + "  - {file: a, contians: b}\n", 5, "Did you mean `contains`?"),
        (HEAD + "  - flie: a\n", 5, "Did you mean `file`?"),
        (HEAD + "  - file: a\n    tests: b\n", 6, "both `file` and `tests`"),
        (HEAD + "  - file: a\n    contains:\n", 6, "empty"),
        (HEAD + "  - ! grep TODO a\n", 5, "leading `!`"),
        (HEAD + "  - {json: a, jq: '.a |'}\n", 5, "does not compile"),
        (HEAD + "  - {command: a, expect: '('}\n", 5, "does not compile"),
        (HEAD + "  - {command: a, timeout: soon}\n", 5, "90s, 20m or 2h"),
        (HEAD + "  - {http: 'http://a', fails_when: b}\n", 5, "never runs in a copy"),
        (HEAD + "  - file: a\n    contains: Fixes #123\n", 6, "Quote the text"),
        (HEAD + "  - {command: a, expect: 'a{99999999999999999999}'}\n", 5, "does not compile"),
        pytest.param(HEAD + f"  - {'( ' * 3000}a{' )' * 3000}\n", 5, "nested too deeply", id="deep"),
        pytest.param(f"a: &a {'x' * 500_000}\nb: [{'*a,' * 30}]\n", 1, "characters", id="aliased"),
        (VALID + "limits:\n  stall: 2\n  runs: -1\n", 8, "more than 0"),
        (VALID + "limits: {runs: 1.5}\n", 6, "whole number"),
        (VALID + "limits: {cost: .inf}\n", 6, "number"),
        (VALID + "objective: y\n", 6, "given twice"),
        (VALID + "- id: a\n", 6, "used twice"),
        (VALID + "- id: action\n", 6, "reserved"),
        (VALID + "  required: false\n", 2, "at least one required"),
        (VALID + "id: a..b\n", 6, "not an id"),
        (VALID + "agents: [cladue]\n", 6, "Did you mean `claude`?"),
        (VALID + "agents: codex\n", 6, "expected a list"),
        (VALID + "workspace: nowhere\n", 6, "not a folder"),
        (VALID + "inbox: {path: in, archive: in/old}\n", 6, "inside the inbox"),
        (VALID + "inbox: .\n", 6, "hold the workspace"),
        (VALID + 'record: "a\\nb"\n', 6, "one line"),
        (VALID + "sandbox: on\n", 6, "`auto`, `required` or `off`"),
        (VALID + "sandbox:\n  hide: [a]\n  wirte: [b]\n", 8, "Did you mean `write`?"),
        (VALID + "sandbox:\n  hide: [a]\n  write: b\n", 8, "expected a list"),
        (VALID + "format: 2\n", 6, "Upgrade"),
        ("objective: x\n\trequirements: []\n", 2, "not valid YAML"),
        ("objective: &a [*a]\n", 1, "refers to itself"),
        ("", 1, "a goal is a mapping"),
        (VALID.encode() + "# café\n".encode("latin-1"), 6, "UTF-8"),
    ],
)
def test_a_bad_goal_is_refused_with_file_line_and_fix(load, content, line, said):
    with pytest.raises(UsageError) as refusal:
        load(content)
    assert f"goal.yaml:{line}: " in str(refusal.value)
    assert said in str(refusal.value)


def test_the_default_sandbox_does_not_change_what_a_goal_means(load):
    same = {load(VALID + line).meaning for line in ("", "sandbox: auto\n", "sandbox: {}\n")}
    assert len(same) == 1
    assert not same & {load(VALID + line).meaning for line in ("sandbox: off\n", "sandbox: {write: [a]}\n")}


def test_goals_past_a_limit_are_refused(load):
    rows = [{"id": f"r{n}", "checks": ["a"]} for n in range(1001)]
    assert len(load(json.dumps({"objective": "x", "requirements": rows[:1000]})).requirements) == 1000
    with pytest.raises(UsageError, match="1,000 requirements"):
        load(json.dumps({"objective": "x", "requirements": rows}))
    with pytest.raises(UsageError, match="1 MB"):
        load(VALID + "#" * 1_000_000)
    with pytest.raises(UsageError, match="values"):
        load("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)))


def test_scalars_meant_as_text_stay_text(load):
    goal = load(
        "id: 404\n" + HEAD + "  - command: true\n  - {file: 1.10, contains: no}\n  - {file: a, contains: null}\n"
    )
    assert [goal.id, goal.checks[0].command, goal.checks[1].file] == ["404", "true", "1.10"]
    assert [check.contains for check in goal.checks[1:]] == ["no", "null"]


@pytest.mark.parametrize(
    ("count", "number"), [("200000", 200_000), ("200_000", 200_000), ("1.1k", 1100), ("1.5M", 1_500_000)]
)
@pytest.mark.parametrize(("duration", "seconds"), [("90", 90), ("90s", 90), ("20m", 1200), ("2h", 7200)])
def test_counts_and_durations(load, count, number, duration, seconds):
    limits = load(VALID + f"limits: {{tokens: {count}, time: {duration}}}").limits
    assert (limits.tokens, limits.time) == (number, seconds)


def test_a_file_as_people_save_it_means_what_the_clean_one_does(load):
    clean = "objective: |\n  Réparer 日本語 🙂\n  twice\n" + VALID.removeprefix("objective: x\n")
    saved = [
        clean.encode("utf-8-sig"),
        clean.replace("\n", "\r\n").encode("utf-8-sig"),
        clean.replace("\n", "\r\n").encode("utf-16"),
        "# a comment\n---\n" + clean + "limits: {runs: 20}\nagents:\n",
        json.dumps(yaml.safe_load(clean), indent="\t"),
    ]
    assert {load(content).meaning for content in saved} == {load(clean).meaning}
    assert load(clean + "limits: {runs: 21}").meaning != load(clean).meaning


def test_a_comment_stays_a_comment(load):
    assert (
        load("objective: Fix it # soon\n" + VALID.removeprefix("objective: x\n") + "limits: {runs: 3} #few").objective
        == "Fix it"
    )


def test_a_goal_file_that_was_deleted_can_be_had_back(repo):
    repo.goal({"file": "a"}).commit().sh("git update-ref refs/donewhen/g-0/baseline HEAD; rm goal.yaml")
    with pytest.raises(UsageError) as refusal:
        Goal.load(repo.goal_file)
    repo.sh(str(refusal.value).partition("approved: ")[2])
    assert Goal.load(repo.goal_file).id == "g"


def test_the_id_defaults_to_the_files_name(load):
    assert load(VALID, "week-dates.v2.yaml").id == "week-dates.v2"


def test_the_meaning_of_a_goal_never_changes_between_releases(load):
    """If it did, every approved goal would ask for --amend after an upgrade."""
    assert Goal.load(REPOSITORY / "tests/data/goal-format-1.yaml").meaning == "8ad165a64e6ce866"


def test_the_shipped_schema_is_the_models_and_judges_goals():
    schema = json.loads((REPOSITORY / "src/donewhen/goal.schema.json").read_text())
    assert schema == Goal.model_json_schema(), "run `make schema`"
    goal = yaml.safe_load((REPOSITORY / "tests/data/goal-format-1.yaml").read_text())
    jsonschema.validate(goal, schema)
    goal["requirements"][0]["checks"] = [{"file": "a", "contians": "b"}]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(goal, schema)
