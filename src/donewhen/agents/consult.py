"""Asks an agent one question in a copy, within a budget. The planner, reviewers and the examiner are all asked so."""

import itertools
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from donewhen.agents.action import Action, run_agent
from donewhen.agents.base import Agent, Setting, Usage
from donewhen.system import cancel, files, text
from donewhen.system.place import Place

LONGEST_ANSWER = 200_000


@dataclass(frozen=True)
class Allowance:
    """What is left of a budget."""

    tokens: float
    cost: float | None = None
    seconds: float = float("inf")
    wait: float = 0
    """For how many seconds an agent that is rate-limited is waited for."""


class BudgetSpent(Exception):
    def __init__(self) -> None:
        super().__init__("the budget is spent, so it was not asked")


@dataclass(frozen=True)
class Reply:
    action: Action
    last_line: str
    """The last line of the answer, whole and unmasked."""

    @property
    def failure(self) -> str | None:
        return self.action.trouble.cause if self.action.trouble else self.action.failure


class Consultations:
    """Keeps count of what all its questions have cost."""

    def __init__(self, allowance: Allowance, show: Callable[[str], None] = lambda activity: None) -> None:
        self.usage = Usage()
        self._allowance = allowance
        self._show = show
        self._began = time.monotonic()

    @property
    def _seconds_left(self) -> float:
        return self._allowance.seconds - (time.monotonic() - self._began)

    @property
    def is_spent(self) -> bool:
        cost = self._allowance.cost
        out_of_money = cost is not None and (self.usage.cost_usd or 0) >= cost
        return (self.usage.tokens or 0) >= self._allowance.tokens or out_of_money or self._seconds_left <= 0

    def ask(
        self,
        agent: Agent,
        place: Place,
        prompt: str,
        desk: Path,
        *,
        read_only: bool = False,
        seconds: float = float("inf"),
    ) -> Reply:
        """Ask, and wait if the agent is rate-limited. `desk` is a folder outside the copy that it may write in.

        The prompt is given as it is. `templates.render` has masked all of it but the objective.
        """
        deadline = time.monotonic() + min(self._allowance.wait, self._seconds_left)
        for tries in itertools.count(1):
            if self.is_spent:
                raise BudgetSpent
            reply = self._ask_once(agent, place, prompt, desk, read_only, min(seconds, self._seconds_left))
            trouble = reply.action.trouble
            pause = trouble and trouble.pause(tries, deadline - time.monotonic())
            if not pause:
                break
            self._show(f"{reply.action.agent} · waiting {text.duration(pause)}: {reply.failure}")
            cancel.sleep(pause)
        return reply

    def _ask_once(self, agent: Agent, place: Place, prompt: str, desk: Path, read_only: bool, seconds: float) -> Reply:
        envelope = desk / "prompt.md"
        usage = desk / "usage.json"
        before = self.usage
        heard = bytearray()

        def hear(lines: bytes) -> None:
            heard[:] = (heard + lines)[-LONGEST_ANSWER:]

        def watch(action: Action, activity: str) -> str | None:
            self.usage = before + action.usage
            self._show(" · ".join(filter(None, [action.agent, text.one_line(activity)])))
            return "the budget is spent" if self.is_spent else None

        files.write_whole(envelope, prompt)
        files.remove(usage)
        place = place.confined(place.sandbox.writing(desk))
        place = place.with_variables({"DONEWHEN_ENVELOPE": str(envelope), "DONEWHEN_USAGE": str(usage)})
        cost_left = self._allowance.cost and self._allowance.cost - (before.cost_usd or 0)
        # A preset lets its agent into the git folders and the snapshot's, which here is the desk.
        setting = Setting(
            place=place,
            usage_file=usage,
            git_folders=[] if read_only else [desk],
            snapshot=None if read_only else desk,
            hear=hear,
            cost_left=cost_left,
            read_only=read_only,
        )
        action = Action(uuid.uuid4().hex, text.one_line(agent.label))
        action = run_agent(agent, action, envelope, setting, time_left=seconds, watch=watch)
        return Reply(action, text.last_line(heard.decode("utf-8-sig", errors="replace")))
