"""Builds the forms that a deployed run shows to a person, and says what their answers mean."""

import html
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from donewhen.errors import ApprovalError
from donewhen.flows.run import Run
from donewhen.flows.task_views import view_of
from donewhen.goal.model import NO_TEST_STATEMENT, TASK, Goal
from donewhen.proof.examination import source_of
from donewhen.report import markdown
from donewhen.report.markup import code, escaped, folded, sentence
from donewhen.result import Cause, Change, Disputed, Result
from donewhen.state.loop import checklist
from donewhen.state.loop.cursor import STOPS
from donewhen.system import files, text
from donewhen.tasks import consent
from donewhen.tasks.context import Context
from donewhen.tasks.request import Request, Shown, Signing
from donewhen.value import Stored

Schema = dict[str, Any]

_LINES_IN_SIGHT = 6
_HELP_FIELDS = {
    "accept": "string",
    "sign_off": "string",
    "guidance": "string",
    "runs": "integer",
    "tokens": "integer",
}


@dataclass(frozen=True)
class Question(Stored):
    """What a form has shown, which is all that its answer can approve, accept or sign."""

    result: Result
    cause: Cause = ""
    """The result's cause, which its JSON leaves out."""
    if_approved: Request | None = None
    """The request to go on with, if the form asks for approval."""
    shown: tuple[Shown, ...] = ()
    has_more_changes: bool = False
    switches: dict[str, Signing] = field(default_factory=dict)
    dismissals: dict[str, Disputed] = field(default_factory=dict)
    """The switches that each dismiss a test of the examiner's."""

    @property
    def switch_names(self) -> list[str]:
        return [*self.switches, *self.dismissals]

    def answered(self, answer: Mapping[str, Any]) -> Request | Result:
        """Return what the answer asks for, or the result that it ends the run with."""
        if self.if_approved:
            if "approve" not in answer:  # the run was woken with no answer, and will ask again
                return replace(self.if_approved, approved_key="")
            if answer["approve"]:
                return self.if_approved
            return self.result.but(reason="a person declined the contract, so nothing was run")
        if answer.get("give_up"):
            return self.result.but(reason=f"a person gave up: {self.result.reason}", cause=self.cause)
        signer, acceptor = answer.get("sign_off", "").strip(), answer.get("accept", "").strip()
        guidance, runs, tokens = answer.get("guidance", ""), int(answer.get("runs", 0)), int(answer.get("tokens", 0))
        to_sign = self._switched_on(answer) if signer else ()
        has_more_to_read = acceptor and self.has_more_changes
        signs_only_others = to_sign and all(each.is_a_finished_task for each in to_sign) and not acceptor
        return Request(
            resume=bool(guidance.strip() or runs or tokens) or not (has_more_to_read or signs_only_others),
            task=self.result.task,
            guidance=guidance,
            runs=runs,
            tokens=tokens,
            sign_as=signer,
            to_sign=to_sign,
            to_dismiss=tuple(test for name, test in self.dismissals.items() if signer and answer.get(name)),
            accept_as=acceptor,
            to_accept=self.shown if acceptor else (),
            answered=True,
        )

    def _switched_on(self, answer: Mapping[str, Any]) -> tuple[Signing, ...]:
        if answer.keys().isdisjoint(self.switch_names):  # the UI sends every switch, and a script need send none
            return tuple(signing for signing in self.switches.values() if signing.is_required)
        return tuple(signing for name, signing in self.switches.items() if answer.get(name))


@dataclass(frozen=True)
class Form:
    question: Question
    waits_for: str
    description: str
    """The Markdown above the fields."""
    schema: Schema
    """The JSON schema of the answer. The UI draws the fields from it, and the server refuses what does not fit."""


def for_approval(goal: Goal, asked: ApprovalError, request: Request, result: Result) -> Form:
    """Build the form that asks to approve a contract. The contract is folded, so that the choice stays in sight."""
    parts = [f"**{escaped(goal.id)} needs your approval:** {escaped(text.one_line(goal.objective, 200))}"]
    if asked.cause != "approve":
        news = str(asked).partition("; --")[0]  # the rest is advice for the terminal
        parts.append(f"**Note:** {sentence(text.one_line(news, 200))}")
    parts.append(folded("<b>Read the contract</b>: what will run, and when it is done", asked.contract))
    choice = {
        "type": "boolean",
        "title": "Your decision",
        "enum": [True, False],
        "x-enum-varnames": ["Approve, and start", "Decline, and end this run"],
    }
    question = Question(result, if_approved=replace(request, approved_key=asked.key))
    schema = {"properties": {"approve": choice}, "required": ["approve"]}
    return Form(question, f"approval of {goal.id}", "\n\n".join(parts), schema)


def needs_a_person(result: Result) -> bool:
    has_waiting_task = any(task.status in ("stopped", "unsigned") for task in result.tasks)
    can_rule = bool(result.to_accept or result.disputed or has_waiting_task)
    return result.outcome == "escalated" or (result.outcome in STOPS and can_rule)


def for_help(run: Run, result: Result) -> Form:
    """Build the form for a goal that has stopped. That of a list shows the whole question of its first stopped task."""
    with view_of(run, run.state.checklist.shown) as view:
        return _for_help(view, result)


def _for_help(context: Context, result: Result) -> Form:
    diffs, left_out = consent.changes_to_show(context, result.changes)
    switches = {f"sign_{files.digest(each.title, 8)}": each for each in _signable(context, result)}
    parts = [
        f"**{escaped(result.goal)} needs you:** {sentence(result.reason)}",
        f"So far: {escaped(markdown.spending(result))}. The beats are under Artifacts. **Scroll down to answer.**",
    ]
    if result.tasks:
        parts.append(_in_brief(text.counted(len(result.tasks), "task"), markdown.tasks_table(result)))
    if rows := [row for row in result.requirements if row.required and row.status != "proved"]:
        lines = "\n".join(f"- **{escaped(row.id)}** is {row.status}: {escaped(row.evidence)}" for row in rows)
        parts.append(_in_brief(text.counted(len(rows), "open requirement"), lines))
    parts += [_dispute(context, each) for each in result.disputed]
    parts += _changes(diffs, left_out, context)
    shown = tuple(each for each, _ in diffs)
    dismissals = {f"dismiss_{files.digest(each.test, 8)}": each for each in result.disputed}
    question = Question(result, result.cause, None, shown, bool(left_out), switches, dismissals)
    return Form(question, f"a person: {result.reason}", "\n\n".join(parts), _help_schema(context, question))


def _signable(context: Context, result: Result) -> list[Signing]:
    """List the open sign-offs and the unsigned tasks."""
    whole_list = context.state.top
    tree = result.tree or ""
    still_open = {row.id for row in result.requirements if row.status != "proved"}
    found = []
    for each in context.file.goal.requirements:
        lacks_a_test = result.cause == "unsigned" and each.id in result.to_sign
        statements = (*each.statements, *([NO_TEST_STATEMENT] if lacks_a_test else []))
        if statements and each.id in still_open:
            found.append(Signing(each.id, statements, tree, each.required, f"Sign {each.id}", " · ".join(statements)))
    for key, status in checklist.statuses(whole_list.checklist, whole_list.tasks).items():
        if status == "unsigned":
            task = whole_list.tasks[key]
            about = f"{task.title} · no test: {whole_list.checklist.record(key).no_test}"
            found.append(
                Signing(TASK, (whole_list.task_statement(key),), tree, True, f"Sign task {task.id}", about, True)
            )
    return found


def _in_brief(summary: str, content: str) -> str:
    return content if content.count("\n") < _LINES_IN_SIGHT else folded(summary, content)


def _dispute(context: Context, disputed: Disputed) -> str:
    source = "\n".join(source_of(context.state.cursor.examination, [disputed.test]))
    parts = [f"**The examiner's test {escaped(disputed.test)} is disputed.**", text.fenced(text.safe(source))]
    sides = {
        "It fails with": disputed.failure,
        "The agent says": disputed.agent,
        "The examiner says": disputed.examiner,
    }
    parts += [f"**{who}:** {escaped(words)}" for who, words in sides.items() if words]
    return "\n\n".join(parts)


def _changes(diffs: Sequence[tuple[Shown, str]], left_out: Sequence[Change], context: Context) -> list[str]:
    parts = [f"**Changes that need a person, in {text.counted(len(diffs), 'file')}**"] if diffs else []
    is_short = sum(diff.count("\n") for _, diff in diffs) <= 30
    for shown, diff in diffs:
        change = shown.change
        about = [change.path, change.kind, text.listing(change.tests, 10), change.note]
        summary = html.escape(text.one_line(" · ".join(filter(None, about)), 1000))
        parts.append(folded(summary, text.fenced(diff, "diff"), is_open=is_short))
    if left_out:
        paths = [word for change in left_out for word in ("--path", change.path)]
        command = shlex.join(["donewhen", "accept", str(context.state.file.path), *paths])
        parts.append(
            f"**This form has no room for {text.counted(len(left_out), 'more file')}, and does not accept "
            f"{'it' if len(left_out) == 1 else 'them'}:** {text.listing([code(c.path) for c in left_out], 10)}."
        )
        parts += ["Once you accept those above, the next form shows what it can of the rest."] if diffs else []
        if context.site.lasts:
            parts.append(folded("To read and accept the rest in a terminal", text.fenced(text.safe(command), "sh")))
    return parts


def _field(kind: str, title: str, description: str) -> Schema:
    """Return one field's schema. The UI shows its title and description as plain text."""
    empty: dict[str, Schema] = {
        "string": {"default": ""},
        "integer": {"default": 0, "minimum": 0},
        "boolean": {"default": False},
    }
    return {"type": kind, "title": text.safe(title), "description": text.safe(description), **empty[kind]}


def _name_field(title: str, description: str) -> Schema:
    return _field("string", title, description) | {"pattern": r"^$|\S"}


def _help_schema(context: Context, question: Question) -> Schema:
    budget, fields = context.state.cursor.budget, dict[str, Schema]()
    if question.shown:
        fields["accept"] = _name_field("Accept as", "Your name, to accept the changes shown above.")
    for name, signing in question.switches.items():
        note = "" if signing.is_required else " (The goal can be proved without this.)"
        fields[name] = _field("boolean", signing.title, signing.description + note)
    for name, disputed in question.dismissals.items():
        meaning = "On: the test no longer counts. Off: it is upheld, and the agent must make it pass."
        fields[name] = _field("boolean", f"Dismiss {disputed.test}", meaning)
    if question.switch_names:
        fields["sign_off"] = _name_field("Sign off as", "Your name, for what you have switched on.")
    has_agents = bool(context.file.goal.agents)
    if has_agents:
        fields["guidance"] = _field("string", "Guidance", "Advice for the agent. It buys at least one more beat.")
    fields["runs"] = _field("integer", "Runs", f"A new total of runs. 0 keeps it at {budget.runs:,}.")
    if has_agents:
        fields["tokens"] = _field("integer", "Tokens", f"A new total of tokens. 0 keeps it at {budget.tokens:,}.")
    fields["give_up"] = _field("boolean", "Give up", "End this run, and change nothing. Otherwise the goal goes on.")
    # A script may send the same fields to every form.
    unseen = {f"^{name}$": {"type": kind} for name, kind in _HELP_FIELDS.items() if name not in fields}
    schema: Schema = {"properties": fields, "patternProperties": unseen}
    if question.switch_names:
        schema["allOf"] = _name_goes_with_switches(question.switch_names)
    return schema


def _name_goes_with_switches(switches: list[str]) -> list[Schema]:
    """Return the rules by which the server refuses a switch with no name, and a name with all switches off.

    The UI shows the refusal as "'X' is a required property", so X says what is lacking.
    """
    has_name = {"required": ["sign_off"], "properties": {"sign_off": {"minLength": 1}}}
    none_is_on = {"properties": {name: {"const": False} for name in switches}}
    all_are_off = none_is_on | {"required": switches}
    return [
        {"if": {"anyOf": [has_name, none_is_on]}, "else": {"required": ["Your name, under Sign off as"]}},
        {"if": {"allOf": [has_name, all_are_off]}, "then": {"required": ["A switch for what you sign"]}},
    ]
