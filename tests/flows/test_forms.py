"""What the forms show, and what their answers mean. None of this needs a server."""

import json
from dataclasses import replace

import jsonschema
import pytest
from prefect.logging import disable_run_logger
from rich.cells import cell_len

from donewhen.errors import ApprovalError
from donewhen.flows import forms
from donewhen.flows.run import Run
from donewhen.flows.takeover import take_consent
from donewhen.goal.model import NO_TEST_STATEMENT, Limits
from donewhen.proof.examination import Dispute, Examination
from donewhen.report.forms import Changes, Question, Stop, Work, ending, for_approval, for_help, what_changed
from donewhen.result import Change, Disputed, Result
from donewhen.state.loop.cursor import Cursor, Decision
from donewhen.state.loop.evidence import absorb
from donewhen.state.request import Request, Shown, Signing
from donewhen.tasks import consent

WROTE = {"file": "out"}
STUCK = Result(goal="g", outcome="escalated", reason="it is stuck")
REVIEW = Signing("review", ("Read",), "tree", is_required=True, title="Sign review", description="I read *all* of _it_")
LEGAL = replace(REVIEW, requirement="legal", is_required=False, title="Sign legal")
FINISHED = replace(REVIEW, requirement="task", title="Sign task 1", is_a_finished_task=True)
DISPUTE = Disputed(test="test_a", failure="1 != 2", agent="not asked", examiner="it is"), "assert 1 == 2"


def form_of(result=STUCK, **facts):
    return for_help(Question(request=Request(task="b", consent_for="key")), Stop(result, Limits(), **facts))


def answered(form, **answer):
    """Check the answer as the server does, and read it with the question as it was stored."""
    jsonschema.validate(answer, form.schema | {"additionalProperties": False})
    return ending(answer, STUCK) or Question.read(json.loads(json.dumps(form.question.dump()))).answered(answer)


def test_approval_is_a_choice_that_must_be_made_and_keeps_the_request(repo):
    asked = ApprovalError("limits.runs: 1 → 2; --amend approves that", "amend", "## The contract", "key")
    form = for_approval(Question(request=Request(guidance="Be brief.")), repo.goal(WROTE).reader().file.goal, asked)
    assert "1 → 2" in form.description and "--amend" not in form.description
    with pytest.raises(jsonschema.ValidationError):
        answered(form)
    assert answered(form, approve=True) == Request(guidance="Be brief.", approved_key="key")
    assert answered(form, approve=False).reason == "a person declined the contract, so nothing was run"
    changed = repo.goal(WROTE, limits={"runs": 3}).reader().file.goal
    assert what_changed(form.question, changed).endswith("limits.runs: unset → 3")


def test_only_the_fields_that_apply_are_shown_but_a_script_may_send_the_others():
    form = form_of()
    assert list(form.schema["properties"]) == ["guidance", "runs", "tokens", "give_up"]
    request = answered(form, guidance="Go on.", runs=9, accept="", sign_off="Ann")
    assert (request.resume, request.guidance, request.runs, request.to_sign) == (True, "Go on.", 9, ())
    assert answered(form, give_up=True, guidance="Go on.").reason == "a person gave up: it is stuck"


def test_an_answer_goes_to_the_task_that_was_asked_about():
    request = answered(form_of(), guidance="Go on.")
    assert (request.task, request.consent_for) == ("b", "key")


def test_giving_up_is_never_a_proof():
    assert ending({"give_up": True}, STUCK.but(outcome="proved")).outcome == "escalated"


@pytest.mark.parametrize(("cause", "way"), [("runs", "raise Runs"), ("cost", "raise limits.cost in the goal file")])
def test_an_exhausted_goal_is_promised_no_beat_for_guidance(cause, way):
    form = form_of(STUCK.but(outcome="exhausted"), limit=Decision("exhausted", "", cause))
    assert way in form.description and way in form.schema["properties"]["guidance"]["description"]


def test_a_switch_needs_a_name_and_a_name_needs_a_switch():
    form = form_of(signings=[REVIEW, LEGAL])
    review, legal = form.question.switches
    assert form.schema["properties"][review]["description"] == "I read *all* of _it_"
    for answer in ({review: True}, {legal: True, "sign_off": ""}, {review: False, legal: False, "sign_off": "Ann"}):
        with pytest.raises(jsonschema.ValidationError, match=r"Your name|A switch"):
            answered(form, **answer)

    def signed(**answer):
        return [signing.requirement for signing in answered(form, **answer).to_sign]

    assert signed(sign_off="Ann", **{review: False, legal: True}) == ["legal"]
    assert signed(sign_off="Ann") == ["review"]
    assert signed(sign_off="", **{review: False, legal: False}) == []


def test_giving_up_needs_no_name_for_a_switch():
    form = form_of(signings=[REVIEW])
    assert "gave up" in answered(form, give_up=True, **dict.fromkeys(form.question.switches, True)).reason


def test_signing_a_finished_task_lifts_no_other_tasks_stop():
    form = form_of(signings=[FINISHED])
    assert not answered(form, sign_off="Ann").resume
    assert answered(form, sign_off="Ann", guidance="Go on.").resume


def test_a_disputed_test_is_shown_with_both_sides_and_is_dismissed_only_by_its_switch():
    form = form_of(disputes=[DISPUTE])
    (switch,) = form.question.dismissals
    assert all(words in form.description for words in ("assert 1 == 2", "1 != 2", "not asked", "it is"))
    assert not answered(form, sign_off="Ann").to_dismiss
    assert not answered(form, sign_off="Ann", **{switch: False}).to_dismiss
    assert answered(form, sign_off="Ann", **{switch: True}).to_dismiss == (DISPUTE[0],)


def test_whoever_signs_is_shown_the_change_and_the_agents_reason():
    form = form_of(signings=[FINISHED], works=[Work("task 1", "+A guide\n", no_test="it is <b>prose")])
    assert "\n+A guide\n" in form.description and "it is &lt;b&gt;prose" in form.description


@pytest.mark.parametrize("letter", ["a", "語"])
def test_a_long_line_of_a_diff_is_wrapped_under_its_sign(letter):
    shown = Shown(Change(path="p", kind="protected"), "digest")
    form = form_of(changes=Changes([(shown, f"-{letter * 200}\n")]))
    lines = form.description.partition("```diff\n")[2].partition("\n```")[0].splitlines()
    assert all(line[0] == "-" and cell_len(line) <= 61 for line in lines) and "".join(lines).count(letter) == 200


# What is gathered from a goal's state.


def stopped(goal, script, outcome="stalled", cause=""):
    """Return the context of an approved goal that has stopped after an agent ran `script`."""
    reader = goal.project.reader()
    cursor, _ = absorb(Cursor.new(goal.file.goal), goal.after(script), goal.file.goal)
    reader.baseline = goal.baseline
    reader.cursor = cursor.with_decision(Decision(outcome, "it is stuck", cause))
    return Run(goal.file, reader, goal.workspace, None, None)


def accept(context, request):
    with disable_run_logger():
        context.state.baseline = consent.accepting(context, request.to_accept, request.accept_as)
    return sorted(context.state.baseline.accepted)


def test_an_exhausted_goal_asks_only_once_guidance_waits_for_runs(repo):
    with repo.goal(WROTE, agent="true").approved() as goal:
        state = stopped(goal, "true", "exhausted").state
    assert not forms.needs_a_person(state)
    state.cursor = state.cursor.add_guidance("Go on.")
    assert forms.needs_a_person(state)


def test_a_question_is_open_until_its_stop_is_lifted_or_gone(repo):
    with repo.goal(WROTE, agent="true").approved() as goal:
        context = stopped(goal, "true", "escalated")
        question = forms.for_help(context).question
    cursor = context.state.cursor

    def is_open(later):
        context.state.cursor = later
        return forms.is_open(context.state, question)

    assert is_open(cursor.with_decision(replace(cursor.decision, stopped_on="another tree")))
    assert not is_open(cursor.with_decision(Decision("proved")))
    assert not is_open(cursor.lift_stop("another run").with_decision(cursor.decision))


def test_a_test_that_was_upheld_can_still_be_dismissed(repo):
    disputes = {f"test_{n}": Dispute("upheld", "not asked", "1 != 2", "it is") for n in "ab"}
    exam = Examination(failing=dict.fromkeys(disputes, "1 != 2"), disputes=disputes)
    exam = exam.with_files({"test_exam.py": b"def test_a():\n    assert 1 == 2\n"})
    with repo.goal(WROTE).approved() as goal:
        context = stopped(goal, "true")
        context.state.cursor = replace(context.state.cursor, examination=exam)
        form = forms.for_help(context)
    assert forms.needs_a_person(context.state) and "assert 1 == 2" in form.description
    request = answered(form, sign_off="Ann", **{form.question.switch_names[0]: True})
    context.state.save = lambda cursor, baseline: cursor
    assert take_consent(context, request).examination.let_go == {"test_a"}


def test_a_signature_is_for_the_tree_whose_change_is_shown(repo):
    with repo.goal({"signoff": "Read"}).approved() as goal:
        context = stopped(goal, "echo audited > out", "escalated", "unsigned")
        repo.write({"out": "edited since\n"})
        form = forms.for_help(context)
        (signing,) = form.question.switches.values()
        assert "+edited since" in form.description and signing.tree == goal.workspace.survey().id
    assert signing.statements == ("Read", NO_TEST_STATEMENT)


def test_only_what_was_shown_is_accepted_and_the_next_form_shows_the_rest(repo, monkeypatch):
    monkeypatch.setattr(consent, "MOST_FILES", 25)
    monkeypatch.setattr(consent, "MOST_CHARACTERS", 30_000)
    names = [f"data/{n:02}" for n in range(30)]
    repo.write(dict.fromkeys([*names, "data/big"], "old\n") | {"data/huge": "old\n" * 300_000})
    repo.goal(WROTE, protect=["data/"]).commit()
    with repo.approved() as goal:
        context = stopped(goal, "for f in data/??; do seq 150 > $f; done; seq 9000 > data/big; echo > data/huge")
        assert forms.needs_a_person(context.state)
        first = forms.for_help(context)
        assert first.description.count("\n+150\n") == 25 and "--path data/25 " in first.description
        request = answered(first, accept="Ann")
        assert not request.resume and accept(context, request) == names[:25]
        assert accept(context, answered(forms.for_help(context), accept="Ann")) == names
        last = forms.for_help(context)
    assert "accept" not in last.schema["properties"] and "--path data/big --path data/huge" in last.description


def test_a_masked_path_is_accepted_and_a_file_that_changed_after_the_form_is_not(repo):
    repo.env["MY_TOKEN"] = "made-up-secret"
    repo.write({"data/made-up-secret": "old\n", "data/b": "old\n"}).goal(WROTE, protect=["data/"]).commit()
    with repo.approved() as goal:
        context = stopped(goal, "echo new | tee data/*")
        form = forms.for_help(context)
        assert form.description.count("+new") == 2 and "made-up" not in repr(form)
        repo.write({"data/b": "newer\n"})
        request = answered(form, accept="Ann")
        assert request.resume and accept(context, request) == ["data/made-up-secret"]
