"""Asks a reviewer one question in a copy, and reads its answer."""

import itertools
import tempfile
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from donewhen.agents import Agent
from donewhen.agents.consult import Consultations
from donewhen.goal import confinement
from donewhen.goal.checks.base import Check
from donewhen.proof.baseline.protection import COLLECTED, is_test
from donewhen.proof.evidence import Evidence
from donewhen.proof.lab import TODAY, Lab
from donewhen.proof.patch import patch
from donewhen.proof.rows import Opinion, conceal, hidden_paths, visible_text
from donewhen.system import templates, text

LONGEST_DIFF, MOST_FILES, MOST_FINDINGS = 100_000, 200, 30


class NoOpinion(Exception):
    """The reviewer gave no verdict. The message says why."""


class _Answer(BaseModel, defer_build=True):
    verdict: Literal["pass", "fail"]
    findings: list[str]


def ask_reviewer(agent: Agent, check: Check, evidence: Evidence, lab: Lab, consultations: Consultations) -> Opinion:
    """Return the reviewer's answer. It works in a copy that lacks whatever would tell of a hidden check."""
    secrets = _Secrets(evidence)
    prompt = _prompt(check.question or "", evidence, secrets.changed)
    with lab.open(TODAY) as opened, tempfile.TemporaryDirectory(dir=evidence.workspace.scratch) as desk:
        opened.copy.remove(filter(secrets.hold, evidence.workspace.files(evidence.tree.whole)))
        place = confinement.for_agent(evidence.file, opened.copy.place, agent)
        reply = consultations.ask(agent, place, prompt, Path(desk), read_only=True, seconds=check.timeout)
    action = reply.action
    if reply.failure:
        raise NoOpinion(secrets.kept_from(reply.failure))
    try:
        answer = _Answer.model_validate_json(reply.last_line)
    except ValidationError:
        raise NoOpinion(f"its last line is no verdict: {secrets.kept_from(action.last_line) or 'no output'}") from None
    findings = (text.one_line(secrets.kept_from(finding), 500) for finding in answer.findings[:MOST_FINDINGS])
    return Opinion(action.agent, answer.verdict, tuple(findings))


class _Secrets:
    """The paths and words that would tell of a hidden check. Source that such a check names must still be reviewed."""

    def __init__(self, evidence: Evidence) -> None:
        goal, self._paths = evidence.goal, hidden_paths(evidence.goal)
        visible = visible_text(goal)
        stated = [value for check in goal.checks if check.hidden for value in check.stated.values()]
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


def _prompt(question: str, evidence: Evidence, paths: list[str]) -> str:
    change = "There is no baseline to compare with, so judge the project as it stands."
    if evidence.has_baseline:
        diff = patch(evidence.workspace, evidence.baseline.commit, paths[:MOST_FILES])
        change = text.fenced(text.head(diff, LONGEST_DIFF)) if paths else "Nothing has changed yet."
        if len(paths) > MOST_FILES or len(diff.encode()) > LONGEST_DIFF:
            change += f"\n\nThe diff is cut short. Read the rest in the files: {text.listing(paths, 1000)}"
    return templates.render(
        __package__, "review.md.j2", objective=evidence.goal.objective, question=question, change=change
    )
