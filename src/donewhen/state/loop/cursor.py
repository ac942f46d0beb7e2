"""A goal's durable state, grouped by how long each part lasts, and the ways in which it changes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

from donewhen.agents.action import Action
from donewhen.agents.base import Usage
from donewhen.agents.consult import Allowance
from donewhen.goal.model import Goal, Limits
from donewhen.proof.examination import Examination
from donewhen.proof.rows import Audit, Opinion
from donewhen.result import Basis, Cause, Change, Outcome, RequirementResult, Result, TaskStatus
from donewhen.state.inbox.position import Position
from donewhen.system import text
from donewhen.value import Stored

FORMAT = 2
OPINIONS_KEPT, REMARKS_KEPT = 200, 50
STOPS = ("exhausted", "stalled", "escalated")


@dataclass(frozen=True)
class Contract(Stored):
    """Lasts until the goal is amended."""

    meaning: str
    limits: dict[str, Any]
    raised: dict[str, int] = field(default_factory=dict)
    """Limits that `resume` has set since."""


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
    passing: str = ""
    """Short digests of the tests that passed, and of their files."""


@dataclass(frozen=True)
class Decision(Stored):
    outcome: Outcome = "running"
    reason: str = ""
    cause: Cause = ""
    stopped_on: str = ""
    """The tree that it was taken on."""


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
class TaskRecord(Stored):
    """What has become of a task that has been begun."""

    status: TaskStatus = "open"
    decision: Decision = field(default_factory=Decision)
    no_test: str = ""
    """The agent's reason why no test can show it."""
    iteration: int = 0
    tokens: int | None = None
    guidance: tuple[str, ...] = ()
    guided: bool = False
    examination: Examination = field(default_factory=Examination)
    work: str = ""
    """A commit of its unproved work, while that is put aside."""


@dataclass(frozen=True)
class Handover(Stored):
    """What is done to the files between two tasks. It is saved first, so that a crash cannot leave it half done."""

    put_aside: str = ""
    """The commit of a stopped task's work, which is to be taken out of the tree."""
    bring_back: str = ""
    """Such a commit, which is to be put into the tree again."""
    message: str = ""
    """For the commit of a task that is done."""
    ignored_files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Checklist(Stored):
    """How far a task list has come. The rest of the cursor is about the task at hand."""

    records: dict[str, TaskRecord] = field(default_factory=dict)
    current: str = ""
    """The key of the task whose baseline is stored, and whose work is in the tree."""
    began_at: int = 0
    """The number of the last beat before that task's."""
    handover: Handover | None = None
    has_ended: bool = False
    """Whether the cursor's decision is about the whole list."""

    def with_record(self, key: str, record: TaskRecord) -> Self:
        return replace(self, records=self.records | {key: record})

    def having(self, *statuses: TaskStatus) -> list[str]:
        return [key for key, record in self.records.items() if record.status in statuses]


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
    checklist: Checklist | None = None
    examination: Examination = field(default_factory=Examination)

    @classmethod
    def new(cls, goal: Goal) -> Self:
        return cls(goal.id, Contract(goal.meaning, goal.limits.model_dump()))

    @property
    def budget(self) -> Limits:
        return Limits.model_construct(None, **self.contract.limits | self.contract.raised)

    @property
    def time_left(self) -> float:
        return (self.budget.time or float("inf")) - self.effort.seconds

    @property
    def allowance(self) -> Allowance:
        settled, limits = self.settled(), self.budget
        usage = settled.effort.usage
        cost = limits.cost and limits.cost - (usage.cost_usd or 0)
        return Allowance(limits.tokens - (usage.tokens or 0), cost, settled.time_left, limits.wait)

    @property
    def beat_number(self) -> int:
        """Counts on across drains, so that no beat's logs or commit replace another's."""
        return self.earlier_beats + self.effort.iteration

    @property
    def beat_name(self) -> str:
        """What people see. A task list counts its beats across the tasks, as `log` does."""
        return f"beat {self.beat_number if self.checklist else self.effort.iteration}"

    @property
    def in_a_beat(self) -> bool:
        """Whether the next audit ends a beat."""
        return bool(self.effort.pending and not self.effort.pending.trouble)

    @property
    def standing(self) -> Decision:
        """The decision on the whole goal. One on a task is not that, until the list has ended."""
        is_a_tasks = self.checklist and not self.checklist.has_ended and self.decision.outcome in ("proved", *STOPS)
        return Decision("running", "its task list is under way") if is_a_tasks else self.decision

    def result(self) -> Result:
        usage, decision, iteration = self.settled().effort.usage, self.standing, self.effort.iteration
        if self.checklist:
            others = (record for key, record in self.checklist.records.items() if key != self.checklist.current)
            usage, iteration = sum((Usage(tokens=record.tokens) for record in others), usage), self.beat_number
        return Result(
            goal=self.goal,
            outcome=decision.outcome,
            reason=decision.reason,
            cause=decision.cause,
            basis=self.last_audit.basis if decision.outcome == "proved" else None,
            iteration=iteration,
            completed_steps=list(self.last_audit.completed_steps),
            tokens=usage.tokens,
            cost_usd=usage.cost_usd,
            tree=self.last_audit.tree,
            requirements=list(self.last_audit.requirements),
            changes=list(self.last_audit.changes),
            patch=self.last_audit.patch,
            disputed=self.examination.disputed,
        )

    def approved(self, goal: Goal) -> Self:
        old, new = self.contract.limits, goal.limits.model_dump()
        raised = {name: total for name, total in self.contract.raised.items() if old[name] == new[name]}
        return replace(self, contract=replace(self.contract, meaning=goal.meaning, limits=new, raised=raised))

    def lifted(self, flow_run: str) -> Self:
        """With no stop, and the stall count cleared."""
        asked = self.requests
        requests = replace(asked, lifts=asked.lifts + 1, flow_runs=(*asked.flow_runs[-19:], flow_run))
        return replace(self, requests=requests, decision=Decision(), streak=Streak(), inbox=self.inbox.forgiven())

    def accepted(self, what: str) -> Self:
        """Lift the stop, after a person has ruled. An action that was cut stays the runner's to recover."""
        lifted = replace(self.lifted(""), last_audit=replace(self.last_audit, patch=""))
        waiting = Decision("unproved", f"{what}, and no audit has followed", "audit")
        return lifted.decided(self.decision if self.effort.pending else waiting)

    def resumed(self, guidance: str, runs: int, tokens: int) -> Self:
        raised = {name: total for name, total in (("runs", runs), ("tokens", tokens)) if total}
        cursor = self.guided(guidance) if guidance else self
        cursor = replace(cursor, examination=self.examination.resumed())
        return replace(cursor, contract=replace(self.contract, raised=self.contract.raised | raised))

    def guided(self, guidance: str) -> Self:
        requests = replace(self.requests, guidance=(*self.requests.guidance[-4:], guidance), guided=True)
        return replace(self, requests=requests).remarking("guidance", guidance)

    def told(self, messages: Mapping[str, str]) -> Self:
        """Take in the messages from `tell`, by name, that are new."""
        new = [words for name, words in messages.items() if name not in self.requests.heard]
        cursor = self.guided("\n\n".join(new)) if new else self
        return replace(cursor, requests=replace(cursor.requests, heard=tuple(messages)))

    def remarking(self, kind: Literal["guidance", "restore"], words: str) -> Self:
        remark = Remark(self.beat_number, kind, text.head(words, 2000))
        return replace(self, remarks=(*self.remarks, remark)[-REMARKS_KEPT:])

    def leaving_out(self, settings: str) -> Self:
        left_out = tuple(sorted({*self.attachment.settings, settings}))
        return replace(self, attachment=replace(self.attachment, settings=left_out))

    def attached(self, agent: str, session: str, tree: str) -> Self:
        return replace(self, attachment=replace(self.attachment, agent=agent, session=session, tree=tree))

    def started(self, action: Action) -> Self:
        return replace(self, effort=replace(self.effort, iteration=self.effort.iteration + 1, pending=action))

    def finished(self, action: Action) -> Self:
        return replace(self, effort=replace(self.effort, pending=action))

    def settled(self) -> Self:
        """Charge the pending action. One that spends no run gives its beat back."""
        effort, action = self.effort, self.effort.pending
        if action is None:
            return self
        effort = replace(effort, pending=None, usage=effort.usage + action.usage)
        if action.trouble:
            effort = replace(effort, iteration=effort.iteration - 1)
        if action.failure or (action.run_id and not action.trouble):  # a wait in place of an action has no id
            effort = replace(effort, action=action)
        return replace(self, effort=effort).took(action.seconds)

    def reviewed(self, audit: Audit) -> Self:
        opinions = dict([*(self.opinions | audit.opinions).items()][-OPINIONS_KEPT:])
        return replace(self, opinions=opinions).examined(audit.examination, audit.usage)

    def examined(self, examination: Examination, usage: Usage) -> Self:
        return replace(self, examination=examination, effort=replace(self.effort, usage=self.effort.usage + usage))

    def dismissing(self, tests: Collection[str], who: str) -> Self:
        """Rule that these tests of the examiner's no longer count. Do this before `resumed`, which upholds the rest."""
        return replace(self, examination=self.examination.ruling(tests, "dismissed", person=text.one_line(who)))

    def took(self, seconds: float) -> Self:
        return replace(self, effort=replace(self.effort, seconds=self.effort.seconds + seconds))

    def decided(self, decision: Decision) -> Self:
        return replace(self, decision=decision)

    def for_next_drain(self, inbox: Position) -> Self:
        """Each drain has a budget and a history of its own."""
        effort = Effort(failures=dict.fromkeys(self.effort.failures, ("", "")))
        fresh = replace(self, effort=effort, streak=Streak(), last_audit=LastAudit(), decision=Decision())
        return replace(fresh, earlier_beats=self.beat_number, inbox=inbox)


def from_format_1(flat: dict[str, Any]) -> dict[str, Any]:
    """It had the same fields under the same names, most of them side by side."""
    flat = flat | flat["streaks"] | {"meaning": flat["contract"]}
    del flat["streaks"]
    tried = flat.pop("tried")
    last = flat["earlier_beats"] + flat["iteration"] - bool(flat["pending"])
    beats = [{"number": number, "summary": line} for number, line in enumerate(tried, last - len(tried) + 1)]
    groups = {"contract": Contract, "requests": Requests, "effort": Effort, "streak": Streak}
    groups |= {"last_audit": LastAudit, "decision": Decision}
    grouped = {
        name: {each.name: flat.pop(each.name) for each in fields(group) if each.name in flat}
        for name, group in groups.items()
    }
    return {**flat, **grouped, "format": FORMAT, "beats": beats}
