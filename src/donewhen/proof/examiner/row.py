"""Turns an examination into the row `examination`."""

from donewhen.goal.checks.base import Verdict
from donewhen.goal.model import EXAMINATION, Requirement
from donewhen.proof.examination import Examination, source_of
from donewhen.proof.rows import Finding, Row
from donewhen.system import noise, text

_REQUIREMENT = Requirement(id=EXAMINATION, description="Tests that a second agent wrote from the objective alone pass")
_MEND_OR_DISPUTE = (
    "Mend the code. If a test asks for what the objective does not, leave the code as it is, and end with one line "
    "for each such test: `DISPUTE: <test>: <reason>`."
)


def waiting() -> Row:
    verdict = Verdict("missing", "the examiner's tests run once all else is proved", "Prove the other requirements.")
    return Row(_REQUIREMENT, (Finding(None, verdict, needs_a_person=True),))


def missing(why: str) -> Row:
    action = "A person must mend that, or take `examiner` out of the goal."
    return Row(_REQUIREMENT, (Finding(None, Verdict("missing", text.safe(why), action), needs_a_person=True),))


def judged(exam: Examination) -> Row:
    counted = [name for name, path in exam.tests.items() if exam.let_go.isdisjoint((name, path))]
    notes = [f"{name} was withdrawn, since: {d.reason}" for name, d in exam.at("withdrawn").items()]
    notes += [f"{name} was dismissed by {d.person}" for name, d in exam.at("dismissed").items()]
    if not exam.failing:
        red = sum(name in exam.red_at_baseline for name in counted)
        said = f"the examiner's {text.counted(len(counted), 'test')} passed; on the baseline, {red} did not"
        evidence = "; ".join([said if counted else "none of the examiner's tests is left", *notes])
        verdict = Verdict("proved", text.safe(evidence), detail=text.safe("\n".join(notes)))
        return Row(_REQUIREMENT, (Finding(None, verdict, backing="seen to fail" if red else ""),))
    evidence = f"{len(exam.failing)} of the examiner's tests failed: {text.listing(list(exam.failing), 3)}"
    lines = [f"FAILED {name}: {how}" for name, how in exam.failing.items()]
    upheld = [f"A person has upheld {name}, so it must pass." for name in exam.at("upheld") if name in exam.failing]
    detail = "\n".join([*lines[:30], *upheld, *notes, "", *_sources(exam)])
    action = "A person must rule on the dispute." if exam.disputed else _MEND_OR_DISPUTE
    verdict = Verdict("contradicted", text.safe(evidence), action, text.safe(detail), noise.fingerprint(*lines))
    return Row(_REQUIREMENT, (Finding(None, verdict),))


def _sources(exam: Examination) -> list[str]:
    whole = [line for path, content in exam.files.items() for line in (f"--- {path}", content.decode(errors="replace"))]
    return source_of(exam, list(exam.failing)) or whole
