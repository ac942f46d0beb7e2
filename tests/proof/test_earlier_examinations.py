"""The examinations of a list's finished tasks: they hold for later work, and are adopted together."""

import pytest
from examined import Exam, examined_by

from donewhen.goal.load import load
from donewhen.proof.examination import Examination, source_of
from donewhen.report.folder import write_examination
from support import FIX, PYTEST, edit
from workspaces import needs

NAME = "tests.test_exam::test_exam"
SHOUT = edit("shop.py", "name.title()", "name.title() if name else 0")


def examination(claim, path="tests/test_exam.py", **others):
    files = {path: f"import shop\ndef test_exam():\n    assert {claim}\n"} | others
    name = f"{path.removesuffix('.py').replace('/', '.')}::test_exam"
    return Examination(tests={name: path}).with_files({each: content.encode() for each, content in files.items()})


EARLIER = {"1": examination("shop.total([5]) == 5"), "2": examination("shop.label('') == ''")}


def test_a_later_task_is_held_to_each_of_them_though_their_files_have_one_name(shop):
    with examined_by(shop, "echo 'NO TEST: none'").approved() as goal:
        exam = Exam(goal, earlier_examinations=EARLIER)
        assert "2 earlier tests passed" in exam.after(FIX).evidence
        assert exam.after(SHOUT).status == "contradicted"
    assert list(exam.kept.failing) == [f"task 2::{NAME}"] and len(shop.calls) == 1
    assert "shop.label('')" in source_of(exam.kept, exam.kept.failing)[0]


@pytest.mark.parametrize("withdrawn", ['"test_exam"', ""])
def test_one_that_is_outdated_is_withdrawn_or_dismissed(shop, withdrawn):
    script = f"""[ "$DONEWHEN_DISPUTE" ] && echo '{{"withdraw": [{withdrawn}]}}' || echo 'NO TEST: none'"""
    with examined_by(shop, script).approved() as goal:
        exam = Exam(goal, earlier_examinations=EARLIER)
        exam.after(f"{FIX}; {SHOUT}")
        found = exam.again("test_exam: it was asked for")
        if not withdrawn:
            exam.kept = exam.kept.ruling([each.test for each in exam.kept.disputed], "dismissed", person="me")
            found = exam.again()
    assert found.status == "proved" and "shop.label('')" in shop.envelope(2)
    assert {task: each.counted for task, each in exam.report.earlier_examinations.items()} == {"1": [NAME], "2": []}


def test_with_no_examiner_only_they_run_and_the_trees_helpers_stay(shop):
    earlier = {"": examination("__import__('prices').TEA == 3")}
    with shop.goal(PYTEST).commit().approved() as goal:
        exam = Exam(goal, earlier_examinations=earlier)
        assert exam.after(f"{FIX}; echo 'TEA = 3' > tests/prices.py").status == "proved"
        assert exam.report.basis == "checked"
        assert exam.after("rm tests/prices.py").status == "contradicted" and list(exam.kept.failing) == [NAME]


def test_those_that_do_not_collide_share_one_run(shop):
    shop.write(
        {"tests/test_count.py": "import os\ndef test_count(): open(os.environ['SIDE'] + '/runs', 'a').write('x')"}
    )
    earlier = {name: examination("shop.total([])  == 0", f"tests/test_exam_{name}.py") for name in "abc"}
    with shop.goal(PYTEST).commit().approved() as goal:
        goal.after(f'{FIX}; : > "$SIDE/runs"')
        alone = len((shop.side / "runs").read_text())
        assert Exam(goal, earlier_examinations=earlier).after(': > "$SIDE/runs"').status == "proved"
    assert len((shop.side / "runs").read_text()) <= alone + 1


def adopt(project, examinations):
    write_examination(load(project.goal_file), examinations)
    project.sh("git apply .donewhen/g/examination.patch")


@pytest.mark.parametrize("repository", ["", "git init -q", "git init -q .."])
def test_the_patch_applies_from_the_workspace_though_names_collide(shop, repository):
    shop.goal(PYTEST).sh(f"rm -rf .git; {FIX}; {repository}")
    reads = "__import__('helper').N == int(open('tests/n.txt').read()) == {}"
    exams = {
        task: examination(reads.format(task), **{"tests/helper.py": f"N = {task}", "tests/n.txt": f"{task}\r\n"})
        for task in "12"
    }
    exams["3"] = examination("True", "tests/test_shop.py")
    exams["4"] = examination("True", "tests/deep/test_exam.py", **{"tests/bin": "\0", "tests/empty": ""})
    exams["5"] = examination("False").ruling([NAME], "withdrawn")
    adopt(shop, exams)
    assert "6 passed" in shop.sh("pytest -q") and shop.read("tests")["bin"] == b"\0"


@pytest.mark.parametrize(
    ("path", "source", "rest"),
    [
        ("test_e.py", "def test_a(): pass\n# why\n@mark(\n  1)\ndef test_b():\n    no\n", "def test_a(): pass\n"),
        ("e.test.js", "it('test_b', () => {\n  no()\n})\nit('test_a', () => {})\n", "it('test_a', () => {})\n"),
        ("e.rs", "#[test]\nfn test_b() {\n}\n#[test]\nfn test_a() {}\n", "#[test]\nfn test_a() {}\n"),
        ("test_e.py", "def test_a(): pass\nclass TestB:\n    def test_b(self): no\n", None),
        ("e.test.js", "it('test_b', () => {}); it('test_a', () => {})\n", None),
    ],
)
def test_a_withdrawn_test_is_cut_from_its_file_where_that_is_safe(plain, path, source, rest):
    exam = Examination(tests={"e::test_a": path, "e::test_b": path}).with_files({path: source.encode()})
    adopt(plain.goal(PYTEST), {"": exam.ruling(["e::test_b"], "withdrawn")})
    assert (plain.root / path).read_text() == (rest or source)
    assert (plain.root / ".donewhen/g/examination.patch").read_text().startswith("Remove the test") == (not rest)


def test_there_is_no_patch_with_nothing_to_adopt(shop):
    adopt(shop.goal(PYTEST), {"": EARLIER["1"]})
    write_examination(load(shop.goal_file), {"": EARLIER["1"], "2": Examination(no_test="none")})
    assert not (shop.root / ".donewhen/g/examination.patch").exists()


@needs("go")
@pytest.mark.slow
def test_go_tests_of_one_name_are_both_adopted(plain):
    plain.write({"go.mod": "module calc\ngo 1.20\n", "calc.go": "package calc\n"}).goal({"tests": "go test ./..."})
    source = 'package calc\nimport "testing"\nfunc TestExam(t *testing.T) {{ t.Log({}) }}\n'
    exam = Examination(tests={"calc::TestExam": "exam_test.go"})
    adopt(plain, {task: exam.with_files({"exam_test.go": source.format(task).encode()}) for task in "12"})
    assert plain.sh("go test -v ./...").count("--- PASS") == 2
