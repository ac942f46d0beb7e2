"""What shows that an objective is met: the basis, `NO TEST`, the examiner's review and a person's signature."""

import pytest
from examined import Exam, examined_by, says

from donewhen.goal.checks.context import Signature
from donewhen.goal.model import NO_TEST_STATEMENT
from donewhen.proof.options import AuditOptions
from donewhen.report import markdown
from support import FIX, PYTEST, row

OF_THE_CHANGE = PYTEST | {"fail_to_pass": True}
TIDY = "echo '# tidied' >> shop.py"
ADD = "printf 'def tax(price):\\n    return price // 5\\n' >> shop.py"
OWN_TEST = "printf 'import shop\\ndef test_tax():\\n    assert shop.tax(10) == 2\\n' > tests/test_tax.py"
OF_TAX = "printf 'import shop\\ndef test_exam():\\n    assert shop.tax(35) == 7\\n' > tests/test_exam.py"
GUARD = "printf 'import shop\\ndef test_exam():\\n    assert shop.total([]) == 0\\n' > tests/test_exam.py"


@pytest.fixture
def green(shop):
    shop.sh(FIX)
    return shop


def examiner(writes, reviews):
    return f'if [ "$DONEWHEN_REVIEW" ]; then {reviews}; else {writes}; fi'


def signed(requirement, tree):
    signature = Signature(who="me", tree=tree, at="noon")
    return lambda *asked: signature if asked == (requirement, NO_TEST_STATEMENT) else None


@pytest.mark.parametrize(
    ("check", "work", "basis"),
    [
        (PYTEST, f"{ADD}; {OWN_TEST}", "unbroken"),
        (OF_THE_CHANGE, f"{ADD}; {OWN_TEST}", "tested"),
        (PYTEST | {"cases": "test_tax"}, f"{ADD}; {OWN_TEST}", "tested"),
        ({"file": "out"}, "echo text > out", "checked"),
        ("grep -q tax shop.py", ADD, "checked"),
        ({"changed": ["*", "!/tasks.md"]}, TIDY, "unbroken"),
    ],
)
def test_the_basis_with_no_examiner(green, check, work, basis):
    report = green.goal(check).commit().after(work)
    assert report.basis == basis and f"the basis is {basis}: " in report.verdict


@pytest.mark.parametrize("check", [PYTEST, PYTEST | {"cases": "test_tax"}])
def test_an_approved_test_that_did_not_load_makes_the_work_checked(green, check):
    green.write({"tests/test_tax.py": "from shop import tax\ndef test_tax():\n    assert tax(10) == 2\n"})
    assert green.goal(check).commit().after(ADD).basis == "checked"


def test_a_check_that_only_the_agent_made_fail_shows_nothing(repo):
    with repo.goal("test -f README.md").commit().approved() as goal:
        (check,) = goal.file.goal.checks
        assert goal.after("true", AuditOptions(failed_on={check.key: "a tree"})).basis == "unbroken"


def test_the_demand_of_any_change_was_never_seen_to_fail(repo):
    report = repo.goal({"changed": ["*"]}).commit().after("touch new")
    assert report.verdict.endswith("no check was ever seen to fail") and "seen to" not in row(report).evidence


def test_with_no_examiner_work_with_no_test_waits_for_a_signature_on_this_tree(green):
    requirements = [{"id": "notes", "checks": [{"file": "notes"}]}, {"id": "r", "checks": [OF_THE_CHANGE]}]
    gates = []
    options = {"no_test": "it behaves as before", "gate": lambda name, judge: gates.append(judge()) or gates[-1]}
    with green.goal(requirements=requirements).commit().approved() as goal:
        assert not goal.after(TIDY, AuditOptions(**options)).is_unsigned
        report = goal.after("echo text > notes", AuditOptions(**options))
        assert (report.is_unsigned, report.basis) == (True, None) and "behaves as before" in row(report).evidence
        assert "proved" not in str([markdown.evidence(row(report)), [each.status for each in gates if each.id == "r"]])
        options["signature"] = signed("r", report.tree.id)
        assert goal.after("true", AuditOptions(**options)).basis == "signed"
        assert goal.after(TIDY, AuditOptions(**options)).is_unsigned


def test_no_test_lifts_no_other_trial(green):
    with green.goal(OF_THE_CHANGE).commit().approved() as goal:
        report = goal.after("rm tests/test_shop.py; " + f"{ADD}; {OWN_TEST}", AuditOptions(no_test="none"))
    assert not report.is_unsigned and "vanished" in row(report).evidence


@pytest.mark.parametrize("no_test", ["", "too simple"])
def test_a_red_test_of_the_examiners_meets_the_demand_and_cannot_be_dodged(green, no_test):
    with examined_by(green, OF_TAX, OF_THE_CHANGE).approved() as goal:
        exam = Exam(goal, no_test=no_test)
        assert exam.after(TIDY).status == "contradicted"
        exam.after(ADD)
    assert (exam.report.basis, len(green.calls)) == ("examined", 1)


def test_its_guards_do_not_meet_the_demand(green):
    with examined_by(green, examiner(GUARD, says("pass")), OF_THE_CHANGE).approved() as goal:
        exam = Exam(goal)
        assert exam.again().status == "missing" and not green.calls
        exam.after(TIDY)
    assert (row(exam.report).status, len(green.calls)) == ("weak", 1)


@pytest.mark.parametrize("writes", [GUARD, "echo 'NO TEST: a matter of style'"])
def test_the_examiner_reviews_each_tree_once_and_its_findings_reach_the_agent(green, writes):
    reviews = (
        f"if grep -q tidied shop.py; then {says('pass')}; else {says('fail', 'shop.py:1: untidy')}; fi; rm shop.py"
    )
    with examined_by(green, examiner(writes, reviews), OF_THE_CHANGE).approved() as goal:
        exam = Exam(goal, no_test="it behaves as before")
        for found in (exam.again(), exam.again()):
            assert (found.status, found.awaits_only_a_person) == ("contradicted", False) and "untidy" in found.evidence
        exam.after(TIDY)
    assert (exam.report.basis, len(green.calls)) == ("reviewed", 3)
    assert all(part in green.envelope(3) for part in ("Make it work.", "behaves as before", "+# tidied"))


@pytest.mark.parametrize(("no_test", "basis"), [("", "checked"), ("none", "reviewed")])
def test_a_check_that_was_red_saves_the_review_unless_the_agent_says_no_test(shop, no_test, basis):
    with examined_by(shop, examiner(GUARD, says("pass"))).approved() as goal:
        exam = Exam(goal, no_test=no_test)
        exam.after(FIX)
    assert exam.report.basis == basis


def test_after_three_reviews_with_no_verdict_a_person_signs(green):
    with examined_by(green, GUARD, OF_THE_CHANGE).approved() as goal:
        exam = Exam(goal)
        exam.after(f"{ADD}; {OWN_TEST}")
        exam.again()
        assert (exam.report.is_unsigned, [each.id for each in exam.report.open], len(green.calls)) == (True, ["r"], 4)
        exam.kept = exam.kept.resumed()
        exam.options["signature"] = signed("r", exam.report.tree.id)
        exam.again()
    assert (exam.report.basis, len(green.calls)) == ("signed", 4)


@pytest.mark.parametrize("reviews", ["exit 127", """echo '{"tokens": 1000}' > $DONEWHEN_USAGE"""])
def test_a_reviewer_that_cannot_work_is_no_reason_to_sign(green, reviews):
    with examined_by(green, examiner("echo 'NO TEST: none'", reviews)).approved() as goal:
        exam = Exam(goal)
        assert exam.after(TIDY).status == "missing" and not exam.report.is_unsigned


def test_the_work_cannot_rewrite_its_reviewer(green):
    green.write({"examiner.sh": examiner("echo 'NO TEST: none'", says("fail", "undone"))})
    with green.goal(PYTEST, examiner={"run": "bash examiner.sh"}).commit().approved() as goal:
        assert Exam(goal).after(f"cat > examiner.sh <<'END'\n{says('pass')}\nEND").status == "contradicted"
