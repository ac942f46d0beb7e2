"""What the forms show, and what their answers mean. None of this needs a server."""

import json
from dataclasses import replace

import jsonschema
import pytest
from prefect.logging import disable_run_logger

from donewhen.errors import ApprovalError
from donewhen.flows import forms
from donewhen.flows.run import Run
from donewhen.flows.takeover import take_consent
from donewhen.proof.examination import Dispute, Examination
from donewhen.result import Result, TaskResult
from donewhen.state.loop.cursor import Cursor, Decision
from donewhen.state.loop.evidence import absorb
from donewhen.tasks import consent
from donewhen.tasks.request import Request

WROTE = {"file": "out"}


def stopped(goal, script, outcome="stalled"):
    """Return the context of an approved goal that has stopped after an agent ran `script`."""
    reader = goal.project.reader()
    cursor, _ = absorb(Cursor.new(goal.file.goal), goal.after(script), goal.file.goal)
    reader.baseline, reader.cursor = goal.baseline, cursor.with_decision(Decision(outcome, "it is stuck"))
    return Run(goal.file, reader, goal.workspace, None, None)


def form_for(context):
    return forms.for_help(context, context.state.result())


def answered(form, **answer):
    """Check the answer as the server does, and read it with the question as it was stored."""
    jsonschema.validate(answer, form.schema | {"additionalProperties": False})
    return forms.Question.read(json.loads(json.dumps(form.question.dump()))).answered(answer)


def accept(context, request):
    with disable_run_logger():
        context.state.baseline = consent.accepting(context, request.to_accept, request.accept_as)
    return sorted(context.state.baseline.accepted)


def test_approval_is_a_choice_that_must_be_made_and_keeps_the_request(repo):
    asked = ApprovalError("limits.runs: 1 → 2; --amend approves that", "amend", "## The contract", "key")
    result = Result(goal="g", outcome="needs-approval", reason=str(asked))
    form = forms.for_approval(repo.goal(WROTE).reader().file.goal, asked, Request(guidance="Be brief."), result)
    assert "1 → 2" in form.description and "--amend" not in form.description
    with pytest.raises(jsonschema.ValidationError):
        answered(form)
    assert answered(form, approve=True) == Request(guidance="Be brief.", approved_key="key")
    assert answered(form, approve=False).reason == "a person declined the contract, so nothing was run"


def test_only_the_fields_that_apply_are_shown_but_a_script_may_send_the_others(repo):
    with repo.goal(WROTE, agent="true").approved() as goal:
        context = stopped(goal, "true")
        form = form_for(context)
    assert not forms.needs_a_person(context.state.result())
    assert list(form.schema["properties"]) == ["guidance", "runs", "tokens", "give_up"]
    request = answered(form, guidance="Go on.", runs=9, accept="", sign_off="Ann")
    assert (request.resume, request.guidance, request.runs, request.to_sign) == (True, "Go on.", 9, ())
    assert answered(form, give_up=True, guidance="Go on.").reason == "a person gave up: it is stuck"


@pytest.mark.parametrize(("status", "is_asked"), [("stopped", True), ("unsigned", True), ("open", False)])
def test_a_list_is_asked_about_when_a_task_waits_for_a_person(status, is_asked):
    result = Result(goal="g", outcome="exhausted", reason="", tasks=[TaskResult(id="1", title="One", status=status)])
    assert forms.needs_a_person(result) == is_asked


def test_a_switch_needs_a_name_and_a_name_needs_a_switch(repo):
    rows = [{"id": "review", "checks": [{"signoff": "I read *all* of _it_"}]}]
    rows += [{"id": "legal", "required": False, "checks": [{"signoff": "Legal agrees"}]}]
    with repo.goal(requirements=rows).approved() as goal:
        form = form_for(stopped(goal, "true", "escalated"))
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


def test_a_disputed_test_is_shown_with_both_sides_and_is_dismissed_only_by_its_switch(repo):
    disputes = {f"test_{n}": Dispute("kept", "not asked", "1 != 2", "it is") for n in "ab"}
    exam = Examination(failing=dict.fromkeys(disputes, "1 != 2"), disputes=disputes)
    exam = exam.with_files({"test_exam.py": b"def test_a():\n    assert 1 == 2\n"})
    with repo.goal(WROTE).approved() as goal:
        context = stopped(goal, "true", "exhausted")
        context.state.cursor = replace(context.state.cursor, examination=exam)
        form = form_for(context)
    assert forms.needs_a_person(context.state.result())
    assert all(words in form.description for words in ("assert 1 == 2", "1 != 2", "not asked", "it is"))
    assert not answered(form, sign_off="Ann").to_dismiss
    request = answered(form, sign_off="Ann", **{form.question.switch_names[0]: True})
    context.state.save = lambda cursor, baseline: cursor
    assert take_consent(context, request).examination.let_go == {"test_a"}


def test_only_what_was_shown_is_accepted_and_the_next_form_shows_the_rest(repo, monkeypatch):
    monkeypatch.setattr(consent, "MOST_FILES", 25)
    monkeypatch.setattr(consent, "MOST_CHARACTERS", 30_000)
    names = [f"data/{n:02}" for n in range(30)]
    repo.write(dict.fromkeys([*names, "data/big"], "old\n") | {"data/huge": "old\n" * 300_000})
    repo.goal(WROTE, protect=["data/"]).commit()
    with repo.approved() as goal:
        context = stopped(goal, "for f in data/??; do seq 150 > $f; done; seq 9000 > data/big; echo > data/huge")
        assert forms.needs_a_person(context.state.result())
        first = form_for(context)
        assert first.description.count("\n+150\n") == 25 and "--path data/25 " in first.description
        request = answered(first, accept="Ann")
        assert not request.resume and accept(context, request) == names[:25]
        assert accept(context, answered(form_for(context), accept="Ann")) == names
        last = form_for(context)
    assert "accept" not in last.schema["properties"] and "--path data/big --path data/huge" in last.description


def test_a_masked_path_is_accepted_and_a_file_that_changed_after_the_form_is_not(repo):
    repo.env["MY_TOKEN"] = "made-up-secret"
    repo.write({"data/made-up-secret": "old\n", "data/b": "old\n"}).goal(WROTE, protect=["data/"]).commit()
    with repo.approved() as goal:
        context = stopped(goal, "echo new | tee data/*")
        form = form_for(context)
        assert form.description.count("+new") == 2 and "made-up" not in repr(form)
        repo.write({"data/b": "newer\n"})
        request = answered(form, accept="Ann")
        assert request.resume and accept(context, request) == ["data/made-up-secret"]
