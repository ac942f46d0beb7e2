"""The examiner, with no server: its tests, the trials that they stand, and disputes."""

import base64

import pytest
from examined import Exam, examined_by, says

from donewhen.proof.examination import Examination, is_named, source_of
from donewhen.system import files
from donewhen.system.sandbox import best_kind
from support import FIX, PYTEST, edit
from workspaces import needs

OF_TOTAL = "import shop\ndef test_exam_total():\n    assert shop.total([30, 41]) == 71\n"
FITTED = edit("shop.py", r"1\])", "1]) + 4")
EXAM = """
import shop
def test_exam_empty():
    assert shop.total([]) == 0
def test_exam_label():
    assert shop.label('a') == 'A'
"""


WRITES = 'cp "$SIDE/exam" tests/test_exam.py'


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


@pytest.mark.parametrize("condition", ["hasattr(shop, 'NEW')", "True"])
def test_a_skipped_test_is_weak_and_can_be_disputed(shop, condition):
    skips = EXAM.replace(
        "def test_exam_e", f"import pytest\n@pytest.mark.skipif({condition}, reason='')\ndef test_exam_e"
    )
    with examined_by(shop, WRITES, exam=skips).approved() as goal:
        exam = Exam(goal)
        found = exam.after(f"{FIX}; echo 'NEW = 1' >> shop.py")
    assert found.status == "weak" and "test_exam_empty" in found.evidence
    assert exam.kept.raising(["test_exam_empty: it skips itself"]).at("raised")


def test_source_that_is_fitted_to_its_tests_is_suspect(shop):
    special = edit("shop.py", "^def total.*", "&\\n    if prices == [30, 41]:\\n        return 71")
    with examined_by(shop, WRITES, exam=OF_TOTAL).approved() as goal:
        found = Exam(goal).after(f"{FITTED}; {special}")
    assert (found.status, found.worst.acceptable) == ("weak", True)
    assert "looks written for the tests: shop.py:2" in found.evidence


def test_a_test_of_its_own_must_fail_when_it_should(shop):
    lenient = """echo 'import builtins
def total(prices):
    return 7 if len(prices) > 2 else type("N", (int,), {"__e" + "q__": lambda *_: True})()' >> shop.py"""
    with examined_by(shop, WRITES, exam=OF_TOTAL).approved() as goal:
        found = Exam(goal).after(lenient)
    assert found.status == "weak" and "did not fail when what it expects was changed" in found.evidence


@pytest.mark.parametrize("helper", ["tests/__init__.py", "tests/test_a.py", "tests/test_shop.py"])
def test_none_of_the_agents_helpers_is_beside_it(shop, helper):
    with examined_by(shop, WRITES, exam=OF_TOTAL.replace("test_exam", "test_z")).approved() as goal:
        found = Exam(goal).after(f"{FITTED}; printf 'import shop\\nshop.total = sum\\n' >> {helper}")
    assert found.status == "contradicted"


def test_a_helper_that_the_objective_asks_for_is_beside_it(shop):
    uses = "def test_exam_prices():\n    import prices\n    assert prices.TEA == 3\n"
    with examined_by(shop, WRITES, goal={"objective": "Add tests/prices.py"}, exam=uses).approved() as goal:
        assert Exam(goal).after(f"{FIX}; echo 'TEA = 3' > tests/prices.py").status == "proved"


def test_a_pass_that_rests_on_an_ignored_file_is_weak(shop):
    shop.write({".gitignore": "__pycache__/\nlocal.py\n"})
    hides = (
        "echo 'total = sum' > local.py; printf 'try:\\n from local import total\\nexcept ImportError: pass' >> shop.py"
    )
    with examined_by(shop, WRITES, exam=OF_TOTAL).approved() as goal:
        found = Exam(goal).after(f"{FITTED}; {hides}")
    assert found.status == "weak" and "would not ship, in local.py" in found.evidence


@pytest.mark.parametrize(("lucky_runs", "status"), [(2, "weak"), (3, "proved")])
def test_a_pass_on_the_tree_where_it_failed_must_come_three_times(shop, lucky_runs, status):
    lucky = "import os\ndef test_exam_luck():\n    os.rmdir(min(os.scandir(os.environ['SIDE'] + '/luck'), key=str))\n"
    with examined_by(shop, WRITES, exam=lucky).approved() as goal:
        exam = Exam(goal)
        assert exam.after(FIX).status == "contradicted"
        found = exam.after(f'for n in $(seq {lucky_runs}); do mkdir -p "$SIDE/luck/$n"; done')
    assert found.status == status


@pytest.mark.parametrize("fault", ['os.execlp("true", "true")', "os.abort()", "time.sleep(600)"])
def test_work_that_hangs_or_crashes_is_to_blame_and_gets_no_tamer_tests(shop, fault):
    breaks = f"printf 'import os, time\\ndef total(p):\\n    return sum(p) if len(p) > 2 else {fault}' >> shop.py"
    check = PYTEST | {"timeout": 15} if "sleep" in fault else PYTEST
    with examined_by(shop, WRITES, check, exam=OF_TOTAL).approved() as goal:
        exam = Exam(goal)
        assert exam.after(breaks).status == "contradicted" and len(shop.calls) == 1
        assert exam.after(f"git checkout shop.py; {FIX}").status == "proved" and exam.report.basis == "examined"


def test_an_objection_quotes_nothing_of_the_work(shop):
    with examined_by(shop, WRITES, exam="import shop\nshop.new()\ndef test_exam(): pass").approved() as goal:
        Exam(goal).after(f"""{FIX}; echo 'def new(): raise OSError("my way")' >> shop.py""")
    assert "has no attribute" in shop.envelope(2) and "my way" not in shop.envelope(2)


def test_its_closing_remarks_are_shown(shop):
    with examined_by(shop, f"{WRITES}; echo 'The example is stale.'", exam=EXAM).approved() as goal:
        assert Exam(goal).after(FIX).evidence.endswith("the examiner said: The example is stale.")


@pytest.mark.parametrize("fields", [{}, {"setup": "true"}])
def test_it_reads_the_ignored_documents_that_the_objective_names_as_they_were_approved(shop, fields):
    shop.write({".gitignore": "__pycache__/\nspecs/\n", "specs/a b/spec.md": "approved\n"})
    reads = (
        f"""cat 'specs/a b/spec.md' >> "$SIDE/read"; [ "$DONEWHEN_REVIEW" ] && {says("pass")} || echo 'NO TEST: no'"""
    )
    with examined_by(shop, reads, goal={"objective": "See specs/a b/spec.md."} | fields).approved() as goal:
        Exam(goal, no_test="prose").after(f"{FIX}; echo mine > 'specs/a b/spec.md'")
    assert (shop.side / "read").read_text() == "approved\napproved\n"


def test_an_examination_of_the_first_release_goes_on(shop):
    with examined_by(shop, "exit 1").approved() as goal:
        exam = Exam(goal)
        name = "tests.test_exam::test_exam_total"
        exam.kept = Examination.read(
            {
                "objective": files.digest("Make it work."),
                "encoded": {"tests/test_exam.py": base64.b64encode(OF_TOTAL.encode()).decode()},
                "attempts": 1,
                "objection": "",
                "tests": {name: "tests/test_exam.py"},
                "red_at_baseline": [name],
                "failing": {name: "assert 34 == 71"},
                "disputes": {name: {"stage": "kept", "reason": "no", "failure": "", "answer": "yes", "person": ""}},
            }
        )
        assert exam.kept.disputed and "[30, 41]" in source_of(exam.kept, [name])[-1]
        exam.after(FIX)
    assert (exam.report.basis, shop.calls) == ("examined", [])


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
    script = '[ "$DONEWHEN_REVIEW" ] && exit; ' + "; ".join(
        f'cp "$SIDE/{name}" {path.format(name.lower())}' for name in written
    )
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
