"""The findings of the row `examination`, in words."""

from collections.abc import Sequence

from donewhen.goal.checks.base import Verdict
from donewhen.goal.model import EXAMINATION, Requirement
from donewhen.proof.examination import Examination, source_of
from donewhen.proof.examiner.running import RERUN, SKIPPED
from donewhen.proof.rows import VARIES, Finding
from donewhen.system import noise, text

REQUIREMENT = Requirement(id=EXAMINATION, description="A second agent's tests of the objective pass")
_MEND_OR_DISPUTE = (
    "Mend the code, and not for these inputs alone. The tests run without your own changes to tests and their helpers. "
    "If one asks for what the objective does not, leave the code as it is, and end with one line for each such test: "
    "`DISPUTE: <test>: <reason>`."
)


def waiting() -> Finding:
    verdict = Verdict("missing", "the examiner's tests run once all else is proved", "Prove the other requirements.")
    return Finding(None, verdict, needs_a_person=True)


def missing(why: str) -> Finding:
    action = "A person must mend that, or take `examiner` out of the goal."
    return Finding(None, Verdict("missing", why, action), needs_a_person=True)


def passed(exam: Examination, earlier: Sequence[Examination], *, is_own: bool) -> Finding:
    """Return the finding on tests that all pass. Unless the examination `is_own`, only the earlier ones have run."""
    parts = [_own_tests(exam)] if is_own else []
    if earlier:
        parts.append(f"{text.counted(sum(len(each.counted) for each in earlier), 'earlier test')} passed")
    notes = _rulings(exam)
    verdict = Verdict("proved", "; ".join([*parts, *notes]), detail="\n".join(notes))
    if not is_own:
        return Finding(None, verdict)
    if not exam.red:
        return Finding(None, verdict, remarks=_remarks(exam))
    return Finding(None, verdict, backing="seen to fail", shows="examined", remarks=_remarks(exam))


def _own_tests(exam: Examination) -> str:
    if exam.no_test:
        return f"the examiner wrote no test, since: {exam.no_test}"
    if not exam.counted:
        return "none of the examiner's tests is left"
    return f"the examiner's {text.counted(len(exam.counted), 'test')} passed; on the baseline, {len(exam.red)} did not"


def fell_short(exam: Examination, *, varies: bool) -> Finding:
    """Return the finding on tests that do not all pass. With `varies`, they have also passed on this very tree."""
    names = text.listing(list(exam.failing), 3)
    lines = [f"FAILED {name}: {how}" for name, how in exam.failing.items()]
    upheld = [f"A person has upheld {name}, so it must pass." for name in exam.at("upheld") if name in exam.failing]
    detail = "\n".join([*lines[:30], *upheld, *_rulings(exam), "", *source_of(exam, exam.failing)])
    action = "A person must rule on the dispute." if exam.disputed else _MEND_OR_DISPUTE
    if varies:
        verdict = Verdict("weak", f"the examiner's {names} passes only some of the time", action, detail, VARIES)
    elif set(exam.failing.values()) <= {SKIPPED, RERUN}:
        evidence = f"of the examiner's tests, these were skipped or passed only on a rerun: {names}"
        verdict = Verdict("weak", evidence, action, detail, noise.fingerprint(*lines))
    else:
        evidence = f"{len(exam.failing)} of the examiner's tests failed: {names}"
        verdict = Verdict("contradicted", evidence, action, detail, noise.fingerprint(*lines))
    return Finding(None, verdict, remarks=_remarks(exam))


def _rulings(exam: Examination) -> list[str]:
    withdrawn = [f"{name} was withdrawn, since: {each.reason}" for name, each in exam.at("withdrawn").items()]
    return withdrawn + [f"{name} was dismissed by {each.person}" for name, each in exam.at("dismissed").items()]


def _remarks(exam: Examination) -> tuple[str, ...]:
    return (f"the examiner said: {exam.remarks}",) if exam.remarks else ()
