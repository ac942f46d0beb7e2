"""A goal's durable state, grouped by how long each part lasts, and the ways in which it changes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Literal, Self

from donewhen.agents.action import Action
from donewhen.agents.base import Usage
from donewhen.agents.consult import Allowance
from donewhen.goal.model import Goal, Limits
from donewhen.proof.examination import Examination
from donewhen.proof.rows import Audit, Opinion
from donewhen.result import Basis, Cause, Change, Disputed, Outcome, RequirementResult, Result
from donewhen.state.inbox.position import Position
from donewhen.system import text
from donewhen.value import Stored

FORMAT = 3
OPINIONS_KEPT = 200
REMARKS_KEPT = 50
STOPS = ("exhausted", "stalled", "escalated")


@dataclass(frozen=True)
class Contract(Stored):
    """Lasts until the goal is amended."""

    meaning: str
    limits: dict[str, Any]
    raised: dict[str, int] = field(default_factory=dict)
    """Limits that `resume` has set since."""
    share: dict[str, float] = field(default_factory=dict)
    """For a task, how far its time and its cost may go, out of what its list has left."""


@dataclass(frozen=True)
class Requests(Stored):
    """What people have asked for. It lasts as long as the goal."""

    lifts: int = 0
    flow_runs: tuple[str, ...] = ()
    """The last flow runs whose requests were carried out, so that a retry does not repeat them."""
    guidance: tuple[str, ...] = ()
    guided: bool = False
    """There is guidance that no beat has seen."""
    heard: tuple[str, ...] = ()
    """The names of the last messages from `tell` that were taken in, so that none counts twice."""


@dataclass(frozen=True)
class Effort(Stored):
    """What the agents have done. Each drain starts with none."""

    iteration: int = 0
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0
    rung: int = 0
    pending: Action | None = None
    """An action that has started, and has not been audited."""
    action: Action | None = None
    had_clean_action: bool = False
    seen: tuple[str, ...] = ()
    failures: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each check that has failed: the tree where it last did (blank once it has passed), and how."""
    best: dict[str, tuple[float, str]] = field(default_factory=dict)
    """For each metric: how near it has come to its bound, and that result."""
    achieved: str = ""
    """Short digests of the tests and requirements that have ever passed, where `limits.patience` asks."""

    @property
    def failed_on(self) -> dict[str, str]:
        return {key: tree for key, (tree, _) in self.failures.items()}


@dataclass(frozen=True)
class Streak(Stored):
    """Lasts until the goal is proved, or a stop is lifted."""

    stalled: int = 0
    """Beats in a row that brought no new evidence."""
    fruitless: int = 0
    """Beats in a row that brought no new best."""
    failure: str = ""
    rungs: tuple[int, ...] = ()
    """Who acted in the beats in a row that ended in `failure`."""
    blocked: str | None = None
    to_accept: tuple[str, ...] = ()
    """The changed paths that wait for a person, if nothing else is open."""
    insists: bool = False
    """The agent was told of one of those, and has left it so for a beat."""


@dataclass(frozen=True)
class LastAudit(Stored):
    tree: str | None = None
    requirements: tuple[RequirementResult, ...] = ()
    completed_steps: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    patch: str = ""
    rows: dict[str, tuple[str, int]] = field(default_factory=dict)
    """Each row's result, and how many audits in a row have given it."""
    basis: Basis | None = None
    to_sign: tuple[str, ...] = ()
    """The requirements that wait for a signature."""
    passing: str = ""
    """Short digests of the tests that passed, and of their files."""


class Next(Enum):
    """The three ways in which the loop goes on from a decision."""

    RETRY = auto()
    ESCALATE = auto()
    SUCCEED = auto()


@dataclass(frozen=True)
class Decision(Stored):
    outcome: Outcome = "running"
    reason: str = ""
    cause: Cause = ""
    stopped_on: str = ""
    """The tree that it was taken on."""

    @property
    def next_step(self) -> Next:
        """Every stop without proof goes to a person, whether it is exhausted, stalled or escalated."""
        return {"running": Next.RETRY, "proved": Next.SUCCEED}.get(self.outcome, Next.ESCALATE)


@dataclass(frozen=True)
class Beat(Stored):
    number: int
    agent: str = ""
    seconds: float = 0
    usage: Usage = field(default_factory=Usage)
    files: tuple[str, ...] = ()
    open: tuple[str, ...] = ()
    summary: str = ""
    """What later envelopes say of it."""
    changed: int | None = None
    """How many files, of which `files` are the first."""
    said: str = ""
    """The first sentence of the agent's last message."""
    broke: str = ""
    """Says which tests passed before the beat and fail after it, if any do."""
    caught: str = ""
    """What the agent was told of the examiner's tests, if they refused the beat."""
    task: str = ""
    """The id of its task, where the goal has a list."""


@dataclass(frozen=True)
class Remark(Stored):
    """Something that a person did between two beats."""

    after_beat: int
    kind: Literal["guidance", "restore"]
    words: str


@dataclass(frozen=True)
class Attachment(Stored):
    """Lasts from `attach` to `detach`."""

    agent: str = ""
    session: str = ""
    """Known from its first beat."""
    tree: str = ""
    """The whole tree on which the session was last sent to work."""
    settings: tuple[str, ...] = ()
    """The files that have held the goal's hooks. They stay out of the tree for good."""


@dataclass(frozen=True)
class Move(Stored):
    """A change to the workspace's files, from one tree to another. It is saved first, and is safe to make twice."""

    source: str
    target: str


@dataclass(frozen=True)
class Finished(Stored):
    """The work of a task that its list may take."""

    commit: str
    """Its parent holds the tree that the task began on."""
    tree: str = ""
    """The tree that was audited, which lacks the ignored files."""
    message: str = ""
    ignored_files: tuple[str, ...] = ()
    examinations: dict[str, Examination] = field(default_factory=dict)
    """By the key of the task: its own, and the earlier ones of which a test was let go for it."""


Stage = Literal["open", "stopped", "red", "unsigned", "proved"]
"""A task is `red` when it has written failing tests, which the next task is to make pass."""


@dataclass(frozen=True)
class TaskRecord(Stored):
    """What a list knows of a task that has been begun. The rest is in the task's own cursor."""

    stage: Stage = "open"
    decision: Decision = field(default_factory=Decision)
    basis: Basis | None = None
    asked: str = ""
    """A digest of all that the task asked when it was finished."""
    commit: str = ""
    """Its finished work, as in `Finished`."""
    no_test: str = ""
    """The agent's reason why no test can show it."""
    note: str = ""
    """What its agent said at the end, shortened."""
    to_accept: tuple[str, ...] = ()
    disputed: tuple[Disputed, ...] = ()
    to_sign: tuple[str, ...] = ()
    """The requirements whose sign-offs are open."""
    beats: int = 0
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0


@dataclass(frozen=True)
class Checklist(Stored):
    """How far a task list has come."""

    records: dict[str, TaskRecord] = field(default_factory=dict)
    tip: str = ""
    """A commit of the tree that the finished tasks have left."""
    occupant: str = ""
    """The key of the task whose unfinished work is in the list's own workspace."""
    joining: Finished | None = None
    """Work that is recorded as finished, and has yet to be ticked and committed."""
    conflicted: dict[str, str] = field(default_factory=dict)
    """The files whose conflict with the user's branch an agent was given, each with the commit of the user's side."""
    ignored_files: tuple[str, ...] = ()
    """Those that the finished tasks have shipped."""
    seconds: float = 0
    """For how long tasks have been running. Time in which several ran counts once."""
    spent_before: Usage = field(default_factory=Usage)
    """What was spent on tasks that have been opened again since."""
    shown: str = ""
    """The key of the stopped task whose last audit stands as the list's."""
    shared_cursor: dict[str, Any] | None = None
    """The one cursor that format 2 had for all the tasks, until the next writer has split it."""

    def record(self, key: str) -> TaskRecord:
        return self.records.get(key, TaskRecord())

    def with_record(self, key: str, record: TaskRecord) -> Self:
        return replace(self, records=self.records | {key: record})

    def keys_at(self, *stages: Stage) -> list[str]:
        return [key for key, record in self.records.items() if record.stage in stages]

    @property
    def usage(self) -> Usage:
        return sum((record.usage for record in self.records.values()), self.spent_before)


@dataclass(frozen=True)
class Cursor(Stored):
    goal: str
    contract: Contract
    format: int = FORMAT
    home: str = ""
    """The folder on the runner's machine that holds what is too large for Prefect."""
    requests: Requests = field(default_factory=Requests)
    effort: Effort = field(default_factory=Effort)
    streak: Streak = field(default_factory=Streak)
    last_audit: LastAudit = field(default_factory=LastAudit)
    decision: Decision = field(default_factory=Decision)
    beats: tuple[Beat, ...] = ()
    remarks: tuple[Remark, ...] = ()
    earlier_beats: int = 0
    """How many the earlier drains took."""
    commit: str | None = None
    """Of the tree after the last beat."""
    drift: dict[str, str | None] = field(default_factory=dict)
    """The protected paths as agents left them, so that a person's changes can be told from theirs."""
    inbox: Position = field(default_factory=Position)
    opinions: dict[str, Opinion] = field(default_factory=dict)
    """What reviewers have said, for each tree and review."""
    attachment: Attachment = field(default_factory=Attachment)
    examination: Examination = field(default_factory=Examination)
    move: Move | None = None
    aside: str = ""
    """A commit of the goal's work, while that is out of the workspace. Its parent holds the tree without it."""
    is_on_a_newer_tree: bool = False
    """The work has been merged with newer work, and no agent has seen that yet."""
    conflicts: tuple[str, ...] = ()
    """The paths in which that merge conflicts."""
    merge_with: str = ""
    """The user's commit with which `land` has met a conflict or a red merge. `resume` has the agent settle that."""
    checklist: Checklist | None = None
    """Only a goal with a task list has one."""
    began_on: str = ""
    """For a task, the tip of its list that its baseline was taken on."""
    finished: Finished | None = None
    """For a task, its work, once the loop has ended well."""

    @classmethod
    def new(cls, goal: Goal) -> Self:
        contract = Contract(goal.meaning, goal.limits.model_dump())
        return cls(goal.id, contract, checklist=Checklist() if goal.tasks else None)

    @property
    def budget(self) -> Limits:
        limits: dict[str, Any] = self.contract.limits | self.contract.raised | self.contract.share
        return Limits.model_construct(None, **limits)

    @property
    def time_left(self) -> float:
        return float("inf") if self.budget.time is None else self.budget.time - self.effort.seconds

    @property
    def allowance(self) -> Allowance:
        """What the examiner and the reviewers may still spend."""
        charged = self.charge_action()
        usage = charged.effort.usage
        return Allowance(
            tokens=self.budget.tokens - (usage.tokens or 0),
            cost=self.budget.cost and self.budget.cost - (usage.cost_usd or 0),
            seconds=charged.time_left,
            wait=self.budget.wait,
        )

    @property
    def beat_number(self) -> int:
        """Counts on across drains, so that no beat's logs or commit replace another's."""
        return self.earlier_beats + self.effort.iteration

    @property
    def beats_in_all(self) -> int:
        """Counts the beats of every drain, or of every task."""
        return self.result().iteration if self.checklist else self.beat_number

    @property
    def beat_name(self) -> str:
        return f"beat {self.effort.iteration}"

    @property
    def in_a_beat(self) -> bool:
        """Whether the next audit ends a beat."""
        return bool(self.effort.pending and not self.effort.pending.trouble)

    @property
    def last_action(self) -> Action | None:
        return self.effort.pending or self.effort.action

    def result(self) -> Result:
        usage = self.charge_action().effort.usage
        iteration = self.effort.iteration
        if self.checklist:
            usage += self.checklist.usage
            iteration += sum(record.beats for record in self.checklist.records.values())
        return Result(
            goal=self.goal,
            outcome=self.decision.outcome,
            reason=self.decision.reason,
            cause=self.decision.cause,
            basis=self.last_audit.basis if self.decision.outcome == "proved" else None,
            iteration=iteration,
            completed_steps=list(self.last_audit.completed_steps),
            tokens=usage.tokens,
            cost_usd=usage.cost_usd,
            tree=self.last_audit.tree,
            requirements=list(self.last_audit.requirements),
            changes=list(self.last_audit.changes),
            patch=self.last_audit.patch,
            disputed=self.examination.disputed,
            to_sign=list(self.last_audit.to_sign),
        )

    def approve(self, goal: Goal) -> Self:
        """Return the cursor under this goal's contract. A raised limit stays so, unless the goal changes it."""
        return self._under(goal.meaning, goal.limits.model_dump())

    def inherit(self, of_the_list: Contract) -> Self:
        """Return a task's cursor under the contract that was approved for its list."""
        cursor = self._under(of_the_list.meaning, of_the_list.limits)
        return replace(cursor, contract=replace(cursor.contract, raised=of_the_list.raised | cursor.contract.raised))

    def _under(self, meaning: str, limits: dict[str, Any]) -> Self:
        old = self.contract
        raised = {name: total for name, total in old.raised.items() if old.limits[name] == limits[name]}
        return replace(self, contract=replace(old, meaning=meaning, limits=limits, raised=raised))

    def with_share(self, left: Mapping[str, float]) -> Self:
        """Return the cursor with so much more time and cost to spend. A stop for lack of either is lifted."""
        effort = self.charge_action().effort
        spent = {"time": effort.seconds, "cost": effort.usage.cost_usd or 0}
        cursor = replace(self, contract=replace(self.contract, share={name: spent[name] + left[name] for name in left}))
        return cursor.with_decision(Decision()) if self.decision.cause in spent else cursor

    def lift_stop(self, flow_run: str) -> Self:
        """Return the cursor with no stop, and with the stall count cleared."""
        asked = self.requests
        requests = replace(asked, lifts=asked.lifts + 1, flow_runs=(*asked.flow_runs[-19:], flow_run))
        return replace(self, requests=requests, decision=Decision(), streak=Streak(), inbox=self.inbox.forgiven())

    def record_ruling(self, what: str) -> Self:
        """Lift the stop, after a person has accepted or dismissed something. An action that was cut stays pending."""
        cursor = replace(self.lift_stop("").unblock(), last_audit=replace(self.last_audit, patch=""))
        waiting = Decision("unproved", f"{what}, and no audit has followed", "audit")
        return cursor.with_decision(self.decision if self.effort.pending else waiting)

    def unblock(self) -> Self:
        """Forget that the last action said it was blocked, now that a person has ruled on what blocked it."""
        action = self.effort.action and replace(self.effort.action, blocked=None)
        return replace(self, effort=replace(self.effort, action=action))

    def resume(self, guidance: str, runs: int, tokens: int) -> Self:
        """Return the cursor with what a person gave to go on with. The disputed tests that they left are upheld."""
        raised = {name: total for name, total in (("runs", runs), ("tokens", tokens)) if total}
        cursor = self.add_guidance(guidance) if guidance else self
        cursor = replace(cursor, examination=self.examination.resumed())
        return replace(cursor, contract=replace(self.contract, raised=self.contract.raised | raised))

    def add_guidance(self, guidance: str) -> Self:
        requests = replace(self.requests, guidance=(*self.requests.guidance[-4:], guidance), guided=True)
        return replace(self, requests=requests).add_remark("guidance", guidance)

    def take_messages(self, messages: Mapping[str, str]) -> Self:
        """Take in the messages from `tell`, by name, that are new."""
        new = [words for name, words in messages.items() if name not in self.requests.heard]
        cursor = self.add_guidance("\n\n".join(new)) if new else self
        return replace(cursor, requests=replace(cursor.requests, heard=tuple(messages)))

    def add_remark(self, kind: Literal["guidance", "restore"], words: str) -> Self:
        remark = Remark(self.beat_number, kind, text.head(words, 2000))
        return replace(self, remarks=(*self.remarks, remark)[-REMARKS_KEPT:])

    def leave_out(self, settings: str) -> Self:
        """Return the cursor with an agent's settings file kept out of the tree."""
        left_out = tuple(sorted({*self.attachment.settings, settings}))
        return replace(self, attachment=replace(self.attachment, settings=left_out))

    def attach(self, agent: str, session: str, tree: str) -> Self:
        return replace(self, attachment=replace(self.attachment, agent=agent, session=session, tree=tree))

    def start_action(self, action: Action) -> Self:
        """Count a beat, and make its action the pending one."""
        return replace(self, effort=replace(self.effort, iteration=self.effort.iteration + 1, pending=action))

    def finish_action(self, action: Action) -> Self:
        """Note how the pending action has ended. It stays pending until it is audited."""
        return replace(self, effort=replace(self.effort, pending=action))

    def charge_action(self) -> Self:
        """Add the pending action to what has been spent. One that spends no run gives its beat back."""
        action = self.effort.pending
        if action is None:
            return self
        effort = replace(self.effort, pending=None, usage=self.effort.usage + action.usage)
        if action.trouble:
            effort = replace(effort, iteration=effort.iteration - 1)
        if action.failure or (action.run_id and not action.trouble):  # a wait in place of an action has no id
            effort = replace(effort, action=action)
        return replace(self, effort=effort).add_time(action.seconds)

    def add_opinions(self, audit: Audit) -> Self:
        """Keep what the examiner and the reviewers have said in an audit, and charge what they spent."""
        opinions = dict([*(self.opinions | audit.opinions).items()][-OPINIONS_KEPT:])
        return replace(self, opinions=opinions).with_examination(audit.examination, audit.usage)

    def with_examination(self, examination: Examination, spent: Usage) -> Self:
        return replace(self, examination=examination, effort=replace(self.effort, usage=self.effort.usage + spent))

    def dismiss_tests(self, tests: Collection[str], who: str) -> Self:
        """Rule that these tests of the examiner's no longer count. Do this before `resume`, which upholds the rest."""
        return replace(self, examination=self.examination.ruling(tests, "dismissed", person=text.one_line(who)))

    def add_time(self, seconds: float) -> Self:
        return replace(self, effort=replace(self.effort, seconds=self.effort.seconds + seconds))

    def with_checklist(self, **changes: Any) -> Self:
        return replace(self, checklist=replace(self.checklist or Checklist(), **changes))

    def with_decision(self, decision: Decision) -> Self:
        return replace(self, decision=decision)

    def for_next_drain(self, inbox: Position) -> Self:
        """Return the cursor with a new budget and no history, as each drain begins."""
        effort = Effort(failures=dict.fromkeys(self.effort.failures, ("", "")))
        fresh = replace(self, effort=effort, streak=Streak(), last_audit=LastAudit(), decision=Decision())
        return replace(fresh, earlier_beats=self.beat_number, inbox=inbox)
