"""Asks the examiner for tests, for its answer to disputes, and for a review."""

import contextlib
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from donewhen.agents import Agent
from donewhen.agents.consult import BudgetSpent, Consultations, Reply
from donewhen.goal import confinement
from donewhen.proof.evidence import Evidence
from donewhen.proof.examination import ATTEMPTS, Examination, is_named, source_of
from donewhen.proof.examiner.blind import blind_copy, hiding_the_work
from donewhen.proof.lab import Lab
from donewhen.proof.new_tests import TestSet, Written, have_tests_written
from donewhen.proof.reviewer import CannotWork, NoOpinion, Question, ask_reviewer, shown_change
from donewhen.proof.rows import Opinion
from donewhen.system import templates, text
from donewhen.workspace.copies.copy import Copy

MOST_BYTES = 1_000_000


class _Ruling(BaseModel, defer_build=True):
    withdraw: list[str]


@dataclass(frozen=True)
class Examiner:
    """Each method raises CannotWork, BudgetSpent or CopyError if the examiner cannot be asked."""

    agent: Agent
    consultations: Consultations
    evidence: Evidence
    lab: Lab

    def write_tests(self, exam: Examination, command: str, taken: list[str]) -> Examination:
        """Return the examination after one more attempt. `taken` are the paths that earlier examiners have used."""
        prompt = self._prompt(
            "write.md.j2",
            command=command,
            taken=text.listing(taken, 50),
            objection=exam.objection,
            attempt=exam.attempts + 1,
            attempts=ATTEMPTS,
        )
        with blind_copy(self.evidence, self.lab) as copy:
            written, reply = have_tests_written(copy, lambda: self._ask(copy, prompt), exam.test_set)
            copy.remove([*written.tests, *written.dropped])  # the folder stands while the other agent works
        _refuse_trouble(reply)
        objection = _objection(written, reply)
        kept = written.tests if written.tests.test_files and written.tests.size <= MOST_BYTES else TestSet()
        return replace(
            exam.with_files(kept.contents),
            programs=tuple(path for path, file in kept.items() if file.is_program),
            attempts=exam.attempts + 1,
            objection=text.safe(objection),
            no_test="" if objection or kept else reply.action.no_test or "",
            remarks=reply.action.message.partition("NO TEST")[0].strip(),
        )

    def hear_disputes(self, exam: Examination) -> Examination:
        """Return the examination with each disputed test that still fails either withdrawn or kept."""
        disputes = {name: dispute for name, dispute in exam.at("raised").items() if name in exam.failing}
        prompt = self._prompt(
            "dispute.md.j2",
            disputes=disputes,
            source="\n".join(source_of(exam, disputes)),
            has_earlier_tests=not disputes.keys().isdisjoint(exam.earlier_sources),
            change=shown_change(self.evidence),
        )
        with blind_copy(self.evidence, self.lab) as copy:
            exam.test_set.lay_over(copy)
            reply = self._ask(copy, prompt, {"DONEWHEN_DISPUTE": "1"}, read_only=True)
            copy.remove(exam.encoded)
        _refuse_trouble(reply)
        answer = reply.action.message.partition('{"withdraw"')[0].strip()
        try:
            named = [] if reply.failure else _Ruling.model_validate_json(reply.last_line).withdraw
        except ValidationError:
            named = []
            answer = f"its last line is no ruling: {reply.action.message or 'no output'}"
        withdrawn = [name for name in disputes if any(is_named(name, given) for given in named)]
        answer = text.one_line(reply.failure or answer or "it gave no reason", 600)
        return exam.ruling(disputes, "kept", answer=answer).ruling(withdrawn, "withdrawn")

    def review(self, command: str, no_test: str) -> Opinion | None:
        """Return its opinion on whether the objective is met, or None if it gives no verdict three times."""
        question = Question(self.agent, self._prompt("question.md.j2", command=command, no_test=no_test), may_run=True)
        for _ in range(ATTEMPTS):
            with contextlib.suppress(NoOpinion):
                return ask_reviewer(question, self.evidence, self.lab, self.consultations)
        if self.consultations.is_spent:  # it was stopped, and has not declined
            raise BudgetSpent
        return None

    def _prompt(self, template: str, **facts: object) -> str:
        return templates.render(__package__, template, objective=self.evidence.goal.objective, **facts)

    def _ask(
        self, copy: Copy, prompt: str, variables: Mapping[str, str] | None = None, *, read_only: bool = False
    ) -> Reply:
        file = self.evidence.file
        workspace = self.evidence.workspace
        place = hiding_the_work(confinement.for_agent(file, copy.place, self.agent), file, workspace)
        place = place.with_variables(variables or {})
        with tempfile.TemporaryDirectory(dir=workspace.scratch) as desk:
            return self.consultations.ask(self.agent, place, prompt, Path(desk), read_only=read_only)


def _refuse_trouble(reply: Reply) -> None:
    if reply.action.trouble:
        raise CannotWork(f"{reply.action.agent}: {reply.failure}")


def _objection(written: Written, reply: Reply) -> str:
    """Say what is wrong with an attempt before any test has run. It is empty if nothing is."""
    if reply.failure:
        return f"it did not end normally: {reply.failure}"
    if written.tests.size > MOST_BYTES:
        return "the new files are over the limit of 1 MB"
    if written.tests.test_files or reply.action.no_test:
        return ""
    dropped = f", and {text.listing(written.dropped)} had to be dropped" if written.dropped else ""
    return f"it left no new test file{dropped}"
