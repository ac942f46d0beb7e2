"""Has an agent draft a plan until one stands its trial. It needs no Prefect, and writes only in temporary folders."""

import contextlib
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from donewhen.agents import Agent
from donewhen.agents.consult import Allowance, BudgetSpent, Consultations, Reply
from donewhen.errors import DonewhenError, UsageError
from donewhen.goal import confinement
from donewhen.goal.checks.base import Check
from donewhen.goal.checks.command import Command
from donewhen.goal.checks.find_suite import FoundSuite, find_suite
from donewhen.goal.checks.held_out import HeldOut
from donewhen.goal.model import Requirement
from donewhen.proof.baseline.protection import COLLECTED
from donewhen.proof.new_tests import TestSet, Written, have_tests_written
from donewhen.proof.planning import draft
from donewhen.proof.planning.draft import Objection
from donewhen.proof.planning.prompt import ATTEMPTS, prompt
from donewhen.proof.planning.trial import look_over, try_draft
from donewhen.proof.rows import Row
from donewhen.system import process, text
from donewhen.system.observer import observer
from donewhen.workspace.copies.copy import Copy, copy_of
from donewhen.workspace.repository import Repository
from donewhen.workspace.workspace import Workspace


class BlockedError(DonewhenError):
    """The planner has a question for a person."""

    outcome = "escalated"


class NoPlanError(DonewhenError):
    """Every draft came back."""

    outcome = "exhausted"


@dataclass(frozen=True)
class Plan:
    drafted: list[Requirement]
    suite: Requirement | None
    """The project's whole suite."""
    held_out: Requirement | None
    changes: Written
    held_files: TestSet
    rows: dict[str, Row]
    """How each requirement fares today."""


class Planner:
    def __init__(
        self, objective: str, root: Path, agents: Sequence[Agent], hold_out: Path | None, scratch: Path, tokens: int
    ):
        """Prepare to plan in `root`. `hold_out` is where the held-out tests will be kept, if there are to be any."""
        self._stage = ""
        self._consultations = Consultations(Allowance(tokens), lambda activity: observer().show(self._stage, activity))
        self.found: FoundSuite | None = None
        self._objective = objective
        self._agents = list(agents)
        self._hold_out = hold_out
        self._workspace = Workspace(root, Repository.around(root), scratch, scratch, []).read_only()
        self._tree = self._workspace.survey()
        self._logs = scratch / "logs"
        self._desk = scratch / "desk"
        self._plan_file, self._held = self._desk / "plan.yaml", self._desk / "held-out"
        self._changes = Written()
        self._held.mkdir(parents=True)
        self._logs.mkdir()

    @property
    def spent(self) -> str:
        return text.spent(self._consultations.usage.tokens, self._consultations.usage.cost_usd)

    def plan(self) -> Plan:
        self._find_suite()
        objection = ""
        for attempt in range(1, ATTEMPTS + 1):
            try:
                return self._attempt(attempt, objection)
            except BudgetSpent:
                raise NoPlanError(
                    "the limit on tokens is reached, and no draft would prove the objective. --tokens raises it"
                ) from None
            except Objection as error:
                objection = str(error)
                observer().say(f"draft {attempt} · sent back: {text.one_line(objection, 600)}")
        raise NoPlanError(f"none of {ATTEMPTS} drafts would prove the objective")

    def _copy(self, *commands: str) -> contextlib.AbstractContextManager[Copy]:
        suite = [self.found.check.tests] if self.found else []
        place = confinement.without_a_goal(self._workspace, process.inherited_environment())
        return copy_of(self._workspace, self._tree, place, commands=[*suite, *commands])

    def _find_suite(self) -> None:
        """Find the project's test command and run it. If its tests cannot run, stop before the planner is paid."""
        with self._copy() as copy:
            found = find_suite(
                self._workspace.root,
                copy.workspace,
                copy.place,
                lambda command: observer().say(f"Running `{command}`…"),
            )
        if found is None:
            return
        verdict = found.verdict
        self.found = found
        observer().say(text.safe(" ".join([f"`{found.check.tests}`: {verdict.evidence}.", *found.notes])))
        reached_them = (verdict.report and verdict.report.cases) or verdict.unbuilt or found.is_unreadable
        has_tests = any(map(COLLECTED.search, self._workspace.files(self._tree.whole)))
        if verdict.unfalsifiable or (has_tests and not reached_them):
            raise UsageError("the project's tests do not run, so no plan could be tried. Run them by hand to see why")

    def _attempt(self, attempt: int, objection: str) -> Plan:
        command = self.found.check.tests if self.found else None
        words = prompt(self._objective, command, held_out=bool(self._hold_out), attempt=attempt, objection=objection)
        with self._copy(*(agent.script for agent in self._agents)) as copy:
            ask = functools.partial(self._ask, f"draft {attempt}", words, copy)
            changes, reply = have_tests_written(copy, ask, self._changes.tests)
            self._changes = changes
            action = reply.action
            if action.blocked:
                raise BlockedError(f"the planner asks: {action.blocked}")
            if action.failure:
                raise Objection(f"the planner did not end normally: {action.failure}")
            drafted = draft.requirements_in(copy, self._plan_file)
            look_over(drafted, changes, copy)
            held_files = draft.held_out_in(copy, self._held, changes.tests) if self._hold_out else TestSet()

        observer().show(f"draft {attempt} · trying it on today's code")
        staged = self._logs / f"held-out-{attempt}"
        draft.create({staged / path: file for path, file in held_files.items()})
        suite = self._suite(drafted, changes)
        added = [requirement for requirement in (suite, self._held_out(drafted, staged)) if requirement]
        with self._copy(*(check.script or "" for requirement in drafted for check in requirement.checks)) as copy:
            rows = try_draft(drafted, added, changes, copy)
        return Plan(drafted, suite, self._held_out(drafted, self._hold_out), changes, held_files, rows)

    def _ask(self, stage: str, words: str, copy: Copy) -> Reply:
        """Ask the first agent that is able to work."""
        self._stage = stage
        causes = []
        paths = {"DONEWHEN_PLAN": self._plan_file} | ({"DONEWHEN_HELD_OUT": self._held} if self._hold_out else {})
        place = copy.place.with_variables({name: str(path) for name, path in paths.items()})
        while self._agents:
            agent = self._agents[0]
            reply = self._consultations.ask(agent, confinement.for_planner(place, agent), words, self._desk)
            action = reply.action
            if not action.trouble:
                said = action.failure or action.headline or "no output"
                observer().say(f"{stage} · {action.agent} · {text.duration(action.seconds)} · {said}")
                return reply
            causes.append(f"{action.agent}: {text.one_line(action.trouble.cause, 500)}")
            observer().warn(causes[-1])
            del self._agents[0]
        raise DonewhenError(f"no agent is able to plan. {'; '.join(causes)}")

    def _suite(self, drafted: list[Requirement], changes: Written) -> Requirement | None:
        found = self.found
        if not found or (found.verdict.status == "missing" and found.verdict.report and not changes.tests):
            return None  # there are no tests, and the plan brings none
        check: Check = Command(command=found.check.tests) if found.is_unreadable else found.check
        return Requirement(id=_free("tests", drafted), description="The test suite passes", checks=[check])

    def _held_out(self, drafted: list[Requirement], folder: Path | None) -> Requirement | None:
        if not (self._hold_out and folder):
            return None
        drafts = [check for requirement in drafted for check in requirement.checks if check.suite]
        runner = self.found.check if self.found else next(iter(drafts), None)
        if runner is None:
            raise Objection("the plan needs a `tests` check, whose command then runs the held-out tests too")
        options = {"held_out": str(folder), "run": runner.script, "hidden": True}
        check = HeldOut.model_validate(options | ({"report": runner.output} if runner.output else {}))
        description = "The objective is met for inputs other than those of the visible tests"
        return Requirement(id=_free("held-out", drafted), description=description, checks=[check])


def _free(name: str, drafted: list[Requirement]) -> str:
    taken = {requirement.id for requirement in drafted}
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(each for each in names if each not in taken)
