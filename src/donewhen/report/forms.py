"""Builds the forms that a deployed run shows to a person, and says what their answers mean."""

import html
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rich.cells import chop_cells

from donewhen.errors import ApprovalError
from donewhen.goal.model import Goal, Limits
from donewhen.goal.terms import differences, terms
from donewhen.report import markdown
from donewhen.report.markup import code, escaped, folded, sentence
from donewhen.result import Disputed, Result
from donewhen.state.loop.cursor import Decision
from donewhen.state.request import Request, Shown, Signing
from donewhen.system import files, text
from donewhen.value import Stored

Schema = dict[str, Any]

_COLUMNS = 58
"""How much of a line of code the UI's dialog shows."""
_LINES_IN_SIGHT = 6
_DIFF_LINES_IN_SIGHT = 30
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

    stop: str = ""
    """A digest of the stop that it asks about, which changes once that is settled."""
    task_key: str = ""
    """The key of the task whose stop that is."""
    request: Request = field(default_factory=Request)
    """What the answer adds to."""
    is_on_the_way: bool = False
    """It came up while `request` was being carried out, and asks only for what that lacks."""
    terms: dict[str, str] = field(default_factory=dict)
    """Those of the contract, if it asks for approval."""
    shown: tuple[Shown, ...] = ()
    has_more_changes: bool = False
    switches: dict[str, Signing] = field(default_factory=dict)
    dismissals: dict[str, Disputed] = field(default_factory=dict)
    """The switches that each dismiss a test of the examiner's."""

    @property
    def switch_names(self) -> list[str]:
        return [*self.switches, *self.dismissals]

    def answered(self, fields: Mapping[str, Any]) -> Request:
        """Return what a person asks for who has filled in these fields, and has not ended the run."""
        if self.terms:
            return self.request if fields.get("approve") else replace(self.request, approved_key="")
        acceptor = fields.get("accept", "").strip()
        request = replace(self.request, accept_as=acceptor, to_accept=self.shown if acceptor else (), answered=True)
        if self.is_on_the_way:
            return request
        signer = fields.get("sign_off", "").strip()
        request = replace(
            request,
            guidance=fields.get("guidance", ""),
            runs=int(fields.get("runs", 0)),
            tokens=int(fields.get("tokens", 0)),
            sign_as=signer,
            to_sign=self._switched_on(fields) if signer else (),
            to_dismiss=tuple(test for name, test in self.dismissals.items() if signer and fields.get(name)),
        )
        if request.guidance.strip() or request.runs or request.tokens:
            return replace(request, resume=True)
        if acceptor and self.has_more_changes:
            return replace(request, has_more_to_read=True)
        signs_only_others = request.to_sign and all(each.is_a_finished_task for each in request.to_sign)
        return replace(request, resume=bool(acceptor or request.to_dismiss or not signs_only_others))

    def _switched_on(self, fields: Mapping[str, Any]) -> tuple[Signing, ...]:
        if fields.keys().isdisjoint(self.switch_names):  # the UI sends every switch, and a script need send none
            return tuple(signing for signing in self.switches.values() if signing.is_required)
        return tuple(signing for name, signing in self.switches.items() if fields.get(name))


def ending(fields: Mapping[str, Any], result: Result) -> Result | None:
    """Return the result with which an answer ends the run, if it declines or gives up."""
    if fields.get("approve") is False:
        reason = "a person declined the contract, so nothing was run"
        return result.but(outcome="needs-approval", reason=reason, cause="", basis=None)
    if fields.get("give_up"):
        outcome = "escalated" if result.outcome in ("proved", "idle") else result.outcome
        return result.but(outcome=outcome, reason=f"a person gave up: {result.reason}", basis=None)
    return None


@dataclass(frozen=True)
class Form:
    question: Question
    waits_for: str
    description: str
    """The Markdown above the fields."""
    schema: Schema
    """The JSON schema of the answer. The UI draws the fields from it, and the server refuses what does not fit."""

    def with_note(self, note: str) -> "Form":
        """Return the form with a sentence at its top."""
        return replace(self, description=f"**Note:** {sentence(note)}\n\n{self.description}")


@dataclass(frozen=True)
class Changes:
    """The changes that wait for a person to accept them."""

    diffs: Sequence[tuple[Shown, str]] = ()
    left_out: Sequence[str] = ()
    """The paths of those for which a form has no room."""
    command: Sequence[str] = ()
    """The command that accepts paths in a terminal, where there is one."""


@dataclass(frozen=True)
class Work:
    """The change that a signature is for."""

    name: str
    patch: str
    no_test: str = ""
    """The agent's reason why no test can show it."""


@dataclass(frozen=True)
class Stop:
    """All that a person needs to know of a goal, or of the one task, that has stopped."""

    result: Result
    budget: Limits
    limit: Decision | None = None
    """The limit that is reached, if one is."""
    has_agents: bool = True
    changes: Changes = field(default_factory=Changes)
    disputes: Sequence[tuple[Disputed, str]] = ()
    """Each with its test's source."""
    signings: Sequence[Signing] = ()
    works: Sequence[Work] = ()
    next_task: str = ""
    """The id of another task that has stopped."""


def for_approval(question: Question, goal: Goal, asked: ApprovalError) -> Form:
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
    request = replace(question.request, approved_key=asked.key)
    return Form(
        question=replace(question, request=request, is_on_the_way=True, terms=terms(goal)),
        waits_for=f"approval of {goal.id}",
        description="\n\n".join(parts),
        schema={"properties": {"approve": choice}, "required": ["approve"]},
    )


def what_changed(approved: Question, goal: Goal) -> str:
    """Say why a contract that a person has just approved is put to them again."""
    changed = text.listing(differences(approved.terms, goal), 12) or "a protected file or the task list"
    return f"The contract changed while the last form waited, so your approval does not hold. What changed: {changed}"


def for_acceptance(question: Question, goal_id: str, changes: Changes) -> Form:
    """Build the form for an agent's changes that must be accepted, or undone, before the goal can go on."""
    why = "an agent changed these protected files, and no approval takes that in. Accept them as they are now"
    question = replace(question, is_on_the_way=True, shown=tuple(shown for shown, _ in changes.diffs))
    fields = _accept_field(question) | _give_up_field()
    return Form(
        question=question,
        waits_for="a person to accept changes to protected files",
        description="\n\n".join([f"**{escaped(goal_id)} needs you:** {why}, or undo the change.", *_changes(changes)]),
        schema={"properties": fields, "patternProperties": _unseen(fields)},
    )


def for_help(question: Question, stop: Stop) -> Form:
    """Build the form for a goal or a task that has stopped, with the fields that apply to it."""
    result = stop.result
    parts = [
        f"**{escaped(result.goal)} needs you:** {sentence(result.reason)}",
        f"So far: {escaped(markdown.spending(result))}. The beats are under Artifacts. **Scroll down to answer.**",
    ]
    if stop.limit and stop.has_agents and result.outcome == "exhausted":
        parts.append(f"**No agent can start until you {_way_past(stop.limit)}.** Guidance is kept until then.")
    if result.tasks:
        parts.append(_in_brief(text.counted(len(result.tasks), "task"), markdown.tasks_table(result, is_brief=True)))
    if rows := [row for row in result.requirements if row.required and row.status != "proved"]:
        lines = "\n".join(f"- **{escaped(row.id)}** is {row.status}: {escaped(row.evidence)}" for row in rows)
        parts.append(_in_brief(text.counted(len(rows), "open requirement"), lines))
    parts += [_dispute(disputed, source) for disputed, source in stop.disputes]
    parts += _works(stop.works)
    parts += _changes(stop.changes)  # last, so that they stand just above the field that accepts them
    question = replace(
        question,
        shown=tuple(shown for shown, _ in stop.changes.diffs),
        has_more_changes=bool(stop.changes.left_out),
        switches={f"sign_{files.digest(each.title, 8)}": each for each in stop.signings},
        dismissals={f"dismiss_{files.digest(each.test, 8)}": each for each, _ in stop.disputes},
    )
    return Form(
        question=question,
        waits_for=f"a person: {result.reason}",
        description=markdown.with_narrow_tables("\n\n".join(parts)),
        schema=_help_schema(question, stop),
    )


def _way_past(limit: Decision) -> str:
    if limit.cause in ("runs", "tokens"):
        return f"raise {limit.cause.title()}"
    return f"raise limits.{limit.cause} in the goal file"


def _in_brief(summary: str, content: str) -> str:
    return content if content.count("\n") < _LINES_IN_SIGHT else folded(summary, content)


def _wrapped(source: str, language: str) -> str:
    """Return a code block whose lines fit the dialog. An arrow marks the rest of a line, after a diff's sign."""
    lines = []
    for line in text.safe(source).expandtabs(4).split("\n"):
        first, *rest = chop_cells(line, _COLUMNS) or [""]
        sign = line[:1] if language == "diff" and line[:1] in "+-" else " "
        lines += [first, *(f"{sign}↪ {part}" for part in rest)]
    return text.fenced("\n".join(lines), language)


def _dispute(disputed: Disputed, source: str) -> str:
    parts = [f"**The examiner's test {escaped(disputed.test)} is disputed.**", _wrapped(source, "text")]
    sides = {
        "It fails with": disputed.failure,
        "The agent says": disputed.agent,
        "The examiner says": disputed.examiner,
    }
    parts += [f"**{who}:** {escaped(words)}" for who, words in sides.items() if words]
    return "\n\n".join(parts)


def _folded_diffs(diffs: Sequence[tuple[str, str]]) -> list[str]:
    """Return a section for each title and diff. They are unfolded if all of them together are short."""
    is_short = sum(diff.count("\n") for _, diff in diffs) <= _DIFF_LINES_IN_SIGHT
    return [
        folded(html.escape(text.one_line(title, 1000)), _wrapped(diff, "diff"), is_open=is_short)
        for title, diff in diffs
    ]


def _changes(changes: Changes) -> list[str]:
    diffs = []
    for shown, diff in changes.diffs:
        about = [shown.change.path, shown.change.kind, text.listing(shown.change.tests, 10), shown.change.note]
        diffs.append((" · ".join(filter(None, about)), diff))
    parts = [f"**Changes that need a person, in {text.counted(len(diffs), 'file')}**"] if diffs else []
    parts += _folded_diffs(diffs)
    if left_out := changes.left_out:
        parts.append(
            f"**This form has no room for {text.counted(len(left_out), 'more file')}, and does not accept "
            f"{'it' if len(left_out) == 1 else 'them'}:** {text.listing([code(path) for path in left_out], 10)}."
        )
        parts += ["Once you accept those above, the next form shows what it can of the rest."] if diffs else []
        if changes.command:
            command = shlex.join([*changes.command, *(word for path in left_out for word in ("--path", path))])
            parts.append(folded("To read and accept the rest in a terminal", text.fenced(text.safe(command), "sh")))
    return parts


def _works(works: Sequence[Work]) -> list[str]:
    parts = []
    sections = _folded_diffs([("The change", work.patch or "No file has changed.") for work in works])
    for work, section in zip(works, sections, strict=True):
        why = f" The agent says that no test can show it: {sentence(work.no_test)}" if work.no_test else ""
        parts += [f"**To sign: {sentence(work.name)}**{why}", section]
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


def _accept_field(question: Question) -> dict[str, Schema]:
    accept = _name_field("Accept as", "Your name, to accept the changes shown above.")
    return {"accept": accept} if question.shown else {}


def _give_up_field() -> dict[str, Schema]:
    return {"give_up": _field("boolean", "Give up", "End this run, and change nothing. Otherwise the goal goes on.")}


def _unseen(fields: Mapping[str, Schema]) -> Schema:
    """Allow the fields that this form does not show, so that a script may send the same ones to every form."""
    return {f"^{name}$": {"type": kind} for name, kind in _HELP_FIELDS.items() if name not in fields}


def _help_schema(question: Question, stop: Stop) -> Schema:
    fields = _accept_field(question)
    for name, signing in question.switches.items():
        note = "" if signing.is_required else " (The goal can be proved without this.)"
        fields[name] = _field("boolean", signing.title, signing.description + note)
    for name, disputed in question.dismissals.items():
        meaning = "On: the test no longer counts. Off: it is upheld for now, and the agent must make it pass."
        fields[name] = _field("boolean", f"Dismiss {disputed.test}", meaning)
    if question.switch_names:
        fields["sign_off"] = _name_field("Sign off as", "Your name, for what you have switched on.")
    if stop.has_agents:
        effect = f"It is used once you {_way_past(stop.limit)}" if stop.limit else "It buys at least one more beat"
        fields["guidance"] = _field("string", "Guidance", f"Advice for the agent. {effect}.")
    fields["runs"] = _field("integer", "Runs", f"A new total of runs. 0 keeps it at {stop.budget.runs:,}.")
    if stop.has_agents:
        fields["tokens"] = _field("integer", "Tokens", f"A new total of tokens. 0 keeps it at {stop.budget.tokens:,}.")
    if stop.next_task:
        meaning = "Change nothing, and show the form of that task, which has stopped too."
        fields["skip"] = _field("boolean", f"Skip to task {stop.next_task}", meaning)
    fields |= _give_up_field()
    schema: Schema = {"properties": fields, "patternProperties": _unseen(fields)}
    if question.switch_names:
        leaves = [{"required": [name], "properties": {name: {"const": True}}} for name in ("give_up", "skip")]
        schema |= {"if": {"anyOf": leaves}, "else": {"allOf": _name_goes_with_switches(question)}}
    return schema


def _name_goes_with_switches(question: Question) -> list[Schema]:
    """Return the rules by which the server refuses a switch with no name, and a name that says nothing.

    The UI shows the refusal as "'X' is a required property", so X says what is lacking.
    """
    has_name = {"required": ["sign_off"], "properties": {"sign_off": {"minLength": 1}}}
    none_is_on = {"properties": {name: {"const": False} for name in question.switch_names}}
    all_are_off = none_is_on | {"required": question.switch_names}
    rules = [{"if": {"anyOf": [has_name, none_is_on]}, "else": {"required": ["Your name, under Sign off as"]}}]
    if not question.dismissals:  # a dispute's switch that is left off upholds the test
        rules.append({"if": {"allOf": [has_name, all_are_off]}, "then": {"required": ["A switch for what you sign"]}})
    return rules
