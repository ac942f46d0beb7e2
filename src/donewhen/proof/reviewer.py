"""Asks a reviewer one question in a copy of the work, and reads its answer."""

import itertools
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from donewhen.agents import Agent
from donewhen.agents.consult import Consultations
from donewhen.goal import confinement
from donewhen.goal.runners.trace import CommandTrace
from donewhen.proof.baseline.protection import COLLECTED, is_test
from donewhen.proof.documents import bring_documents
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import Lab, Variant
from donewhen.proof.patch import patch
from donewhen.proof.rows import Opinion, conceal, hidden_paths, visible_text
from donewhen.system import templates, text

LONGEST_DIFF = 100_000
MOST_FILES = 200
MOST_FINDINGS = 30


class NoOpinion(Exception):
    """The reviewer gave no verdict. The message says why."""


class CannotWork(Exception):
    """The agent cannot start or log in, or was waited for in vain."""


@dataclass(frozen=True)
class Question:
    agent: Agent
    words: str
    may_run: bool = False
    """The reviewer may run commands in its copy. Otherwise it only reads."""
    seconds: float = float("inf")


class _Answer(BaseModel, defer_build=True):
    verdict: Literal["pass", "fail"]
    findings: list[str]


def ask_reviewer(question: Question, evidence: Evidence, lab: Lab, consultations: Consultations) -> Opinion:
    """Return the reviewer's answer. It works in a copy that lacks whatever would tell of a hidden check."""
    agent = question.agent
    workspace = evidence.workspace
    secrets = _Secrets(evidence)
    prompt = templates.render(
        __package__, "review.md.j2", objective=evidence.goal.objective, question=question, change=shown_change(evidence)
    )
    own_scripts = CommandTrace(evidence.root).follow(agent.script)  # the work must not rewrite its own reviewer
    variant = Variant(swapped=frozenset(evidence.diff.keys() & (own_scripts.files | own_scripts.scripts)))
    with lab.open(variant) as opened, tempfile.TemporaryDirectory(dir=workspace.scratch) as desk:
        bring_documents(opened.copy, evidence, with_the_work=True)
        opened.copy.remove(filter(secrets.hold, workspace.files(evidence.tree.whole)))
        place = confinement.for_agent(evidence.file, opened.copy.place, agent).with_variables({"DONEWHEN_REVIEW": "1"})
        reply = consultations.ask(
            agent, place, prompt, Path(desk), read_only=not question.may_run, seconds=question.seconds
        )
    action = reply.action
    if reply.failure:
        raise (CannotWork if action.trouble else NoOpinion)(secrets.kept_from(reply.failure))
    try:
        answer = _Answer.model_validate_json(reply.last_line)
    except ValidationError:
        raise NoOpinion(f"its last line is no verdict: {secrets.kept_from(action.last_line) or 'no output'}") from None
    findings = (text.one_line(secrets.kept_from(finding), 500) for finding in answer.findings[:MOST_FINDINGS])
    return Opinion(action.agent, answer.verdict, tuple(findings))


def shown_change(evidence: Evidence) -> str:
    """Return the diff from the baseline as a part of a prompt, less the files that would tell of a hidden check."""
    if not evidence.has_baseline:
        return "There is no baseline to compare with, so judge the project as it stands."
    paths = _Secrets(evidence).changed
    if not paths:
        return "Nothing has changed."
    diff = patch(evidence.workspace, evidence.baseline.commit, paths[:MOST_FILES])
    change = text.fenced(text.head(diff, LONGEST_DIFF))
    if len(paths) > MOST_FILES or len(diff.encode()) > LONGEST_DIFF:
        change += f"\n\nThe diff is cut short. These are the changed files: {text.listing(paths, 1000)}"
    return change


class _Secrets:
    """The paths and words that would tell of a hidden check. Source that such a check names must still be reviewed."""

    def __init__(self, evidence: Evidence) -> None:
        goal = evidence.goal
        self._paths = hidden_paths(evidence.goal)
        visible = visible_text(goal)
        stated = [value for check in goal.hidden_checks for value in check.stated.values()]
        self._goal_path = evidence.file.name if stated else None
        self._words = [value.strip() for value in stated if isinstance(value, str) and value.strip() not in visible]
        for folder in filter(Path.is_dir, (evidence.root / path for path in self._paths)):
            self._words += filter(COLLECTED.search, (path.name for path in itertools.islice(folder.rglob("*"), 1000)))
        self.changed = [path for path in evidence.diff if not self.hold(path)]

    def hold(self, path: str) -> bool:
        return path == self._goal_path or (is_test(path) and conceal(path, self._paths) != path)

    def kept_from(self, words: str) -> str:
        """Return the reviewer's words, unless they tell of a hidden check: they are passed on to the agent."""
        rest = words
        for path in self.changed:
            rest = rest.replace(path, "")
        if conceal(rest, self._paths) != rest or any(secret in words for secret in self._words):
            return "(withheld, since it tells of a hidden check)"
        return words
