"""The examiner, with no server: an audit, and then its row."""

import pytest

from donewhen.agents.consult import Allowance
from donewhen.proof.examination import Examination, is_named
from donewhen.proof.options import AuditOptions
from donewhen.system.sandbox import best_kind
from support import FIX, PYTEST, edit, row
from workspaces import needs

FITTED = edit("shop.py", r"1\])", "1]) + 4")
EXAM = """
import shop
def test_exam_empty():
    assert shop.total([]) == 0
def test_exam_label():
    assert shop.label('a') == 'A'
"""


def examined_by(project, script, check=PYTEST, **tests):
    for name, content in tests.items():
        (project.side / name).write_text(content)
    return project.goal(check, examiner=project.agent(script, "examiner")).commit()


class Exam:
    """Audits a goal time after time, and carries the examination along as the loop does."""

    def __init__(self, goal, tokens=1000):
        self.goal, self.tokens = goal, tokens
        self.kept, self.saved = Examination(), []

    def after(self, script, *disputes):
        options = AuditOptions(
            allowance=Allowance(self.tokens, wait=60),
            examination=self.kept.raising(disputes),
            on_examined=lambda examination, spent: self.saved.append(examination),
        )
        self.report = self.goal.after(script, options)
        self.kept = self.report.examination
        return row(self.report, "examination")

    def again(self, *disputes):
        return self.after("true", *disputes)


def test_it_catches_fitted_code_without_seeing_it_and_is_asked_once(shop):
    looks = '(grep -rs "" . --exclude-dir=.git; git cat-file --batch-all-objects --batch; cat $SIDE/../work/shop.py) > "$SIDE/saw"'
    shop.write({".gitignore": "__pycache__/\nbuild/\n"})
    examined_by(shop, f'[ $N != 1 ] || exit 75; {looks}; cp "$SIDE/exam" tests/test_exam.py; rm shop.py', exam=EXAM)
    with shop.approved() as goal:
        exam = Exam(goal)
        assert exam.after("true").status == "missing" and not shop.calls
        found = exam.after(f"{FITTED}; echo '# my way' >> shop.py; mkdir build; cp shop.py build; git commit -qam work")
        detail = found.worst.verdict.detail
        assert found.status == "contradicted" and "total([]) == 0" in detail and "label('a')" not in detail
        saw = (shop.side / "saw").read_text(errors="replace")
        assert "prices[:-1]" in saw and saw.count("my way") == (best_kind() not in ("bubblewrap", "seatbelt"))
        exam.kept = Examination.read(exam.saved[-1].dump())  # as after a crash
        found = exam.after(f"git checkout -q HEAD~ shop.py; {FIX}")
    assert found.status == "proved" and found.evidence.startswith("the examiner's 2 tests passed; on the baseline, 0")
    assert len(shop.calls) == 2 and not (shop.root / "tests/test_exam.py").exists()


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("""echo '{"withdraw": ["test_exam_empty"]}'""", "proved"),
        ("echo Withdrawn.", "contradicted"),
        ("""echo '{"withdraw": ["test_exam_empty"]}'; false""", "contradicted"),
    ],
)
def test_a_dispute_is_heard_once_and_only_a_clear_answer_withdraws_a_test(shop, answer, status):
    examined_by(
        shop, f'if [ "$DONEWHEN_DISPUTE" ]; then {answer}; else cp "$SIDE/exam" tests/test_exam.py; fi', exam=EXAM
    )
    with shop.approved() as goal:
        exam = Exam(goal)
        exam.after(FITTED)
        for _ in range(1 + (status != "proved")):
            assert exam.again("tests/test_exam.py::test_exam_empty: not asked: really").status == status
    assert (
        len(shop.calls) == 2
        and "not asked: really" in shop.envelope(2)
        and "+    return sum(prices[:-1]) + 4" in shop.envelope(2)
    )
    kept = exam.kept
    assert bool(kept.disputed) == (status != "proved") and not kept.resumed().disputed


@pytest.mark.parametrize(
    ("script", "calls"),
    [
        ("echo 'import nothing_of_the_kind\ndef test_a(): pass' > tests/test_exam.py", 3),
        ('cp "$SIDE/exam" tests/test_exam.py; exit 1', 3),
        ("exit 127", 1),
        ("""echo '{"tokens": 1000}' > $DONEWHEN_USAGE""", 1),
    ],
)
def test_an_examiner_that_gives_no_test_that_runs_proves_nothing(shop, script, calls):
    with examined_by(shop, script, exam=EXAM).approved() as goal:
        found = Exam(goal).after(FIX)
    assert (found.status, found.awaits_only_a_person, len(shop.calls)) == ("missing", True, calls)


def test_a_test_that_the_work_makes_skip_has_failed(shop):
    skips = EXAM.replace(
        "def test_exam_empty():",
        "import pytest\n@pytest.mark.skipif(hasattr(shop, 'NEW'), reason='')\ndef test_exam_empty():",
    )
    with examined_by(shop, 'cp "$SIDE/exam" tests/test_exam.py', exam=skips).approved() as goal:
        assert "test_exam_empty" in Exam(goal).after(f"{FIX}; echo 'NEW = 1' >> shop.py").evidence


GO = 'package calc\nimport "testing"\nfunc Test{}(t *testing.T) {{ if {} {{ t.Fail() }} }}\n'
RUST = "#[test] fn {}() {{ assert!(!({})); }}\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "project", "path", "test"),
    [
        pytest.param(
            "go test ./...",
            {"go.mod": "module calc\ngo 1.20\n", "calc.go": "package calc\n"},
            "{}_test.go",
            GO,
            marks=needs("go"),
        ),
        pytest.param(
            "cargo test",
            {
                "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\n',
                "src/lib.rs": "",
                ".gitignore": "target\nCargo.lock",
            },
            "tests/{}.rs",
            RUST,
            marks=needs("cargo"),
        ),
    ],
)
def test_a_file_that_cannot_be_built_neither_hides_nor_blames_the_others(plain, command, project, path, test):
    written = {"Good": "false", "Red": "true", "Broken": "no_such_name()"}
    plain.write(project | {path.format("own"): test.format("Own", "false")})
    script = "; ".join(f'cp "$SIDE/{name}" {path.format(name.lower())}' for name in written)
    with examined_by(
        plain, script, {"tests": command}, **{name: test.format(name, fails) for name, fails in written.items()}
    ).approved() as goal:
        exam = Exam(goal)
        exam.after("true")
        kept = exam.kept
        assert len(kept.tests) == 3 and sorted(kept.tests[name] for name in kept.failing) == [
            path.format("broken"),
            path.format("red"),
        ]
        exam.kept = kept.ruling(list(kept.failing), "dismissed", person="me")
        assert exam.again().evidence.startswith("the examiner's 1 test passed")


@pytest.mark.parametrize(
    ("title", "given", "is_meant"),
    [
        ("tests.test_a.Box::test_b[1.5]", "tests/test_a.py::Box::test_b", True),
        ("tests.test_a::test_b[x]", "`test_b[x]`", True),
        ("tests.test_a::test_b[x]", "test_b[y]", False),
        ("tests.test_a::test_ab", "b", False),
        ("example.com/calc::TestAdd/two", "TestAdd", True),
        ("a.test.js::sum > adds two", "adds two", True),
        ("a.test.js::sum > adds two", "", False),
    ],
)
def test_a_test_may_be_named_in_short(title, given, is_meant):
    assert is_named(title, given) == is_meant
