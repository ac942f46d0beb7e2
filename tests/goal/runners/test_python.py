import pytest

OK = "def test_ok(): pass\n"
RED = "def test_red(): assert 1 == 2\n"
EVERY_KIND = {
    "tests/test_kinds.py": """import pytest
@pytest.fixture
def broken(): raise OSError("no disk")
@pytest.fixture
def untidy():
    yield
    raise OSError("left open")
class TestSum:
    @pytest.mark.parametrize("n", [1, "a::b/c.py"])
    def test_add(self, n): assert n == 1, "\\x1b[1mnot one"
def test_setup(broken): pass
def test_teardown(untidy): pass
def test_skip(): pytest.skip()
@pytest.mark.xfail
def test_known(): assert 0
@pytest.mark.xfail(strict=True)
def test_surprise(): pass
""",
    "tests/test_broken.py": "import absent\n",
    "tests/test_away.py": "import pytest\npytest.importorskip('absent')\n",
}


def test_pytest_has_the_ids_and_fingerprint_of_its_junit_report(folder):
    heard = folder.write(EVERY_KIND).judge("pytest -q")
    written = folder.judge("python -E -m pytest -q")  # out of the plugin's reach
    assert heard.report.cases[-1].file and not written.report.cases[-1].file
    assert (heard.evidence, heard.fingerprint) == (written.evidence, written.fingerprint)
    facts = [[(c.id, c.result, c.stands_for, c.function) for c in each.report.cases] for each in (heard, written)]
    assert facts[0] == facts[1] and len(facts[0]) == 9
    case = next(case for case in heard.report.cases if case.name == "test_add[1]")
    assert (case.file, case.function) == ("tests/test_kinds.py", "test_add")
    assert case.comes_from("tests.test_kinds") and not case.comes_from("tests.test_broken")


@pytest.mark.parametrize(
    "command",
    ["pytest a && pytest b", "PYTHONPATH=lib pytest a; cd b; PYTHONPATH=x pytest", "make test", "python both.py", 'pytest a --junitxml="$DONEWHEN_JUNIT"; pytest b --junitxml="$DONEWHEN_JUNIT"'],
)  # fmt: skip
def test_two_runs_both_count(folder, command):
    folder.needing("make").write({"a/test_a.py": OK, "b/test_b.py": OK, "both.py": "import pytest\npytest.main(['a'])\npytest.main(['b'])"})  # fmt: skip
    folder.write({"Makefile": "test:\n\tPYTHONPATH=lib python -m pytest a\n\tPYTHONPATH=lib pytest b\n"})
    folder.says(command, "proved", "2 tests passed")


def test_listing_tests_is_no_early_end(folder):
    folder.write({"test_a.py": OK}).says("pytest --co; pytest --fixtures; pytest", "proved", "1 test passed")


def test_projects_own_report_is_written(folder):
    folder.write({"test_a.py": OK, "pytest.ini": "[pytest]\naddopts = --junitxml=own.xml\n"})
    folder.says("pytest", "proved", "1 test passed")
    assert "test_ok" in (folder.root / "own.xml").read_text()
    assert folder.says("pytest", "proved", "1 test passed", report="own.xml").report.cases[0].file == "test_a.py"
    folder.says("pytest", "missing", "no JUnit report", report="other.xml")


@pytest.mark.parametrize("flags", ["", '--junitxml="$DONEWHEN_JUNIT"', "-E"])
def test_rerun_is_one_test_and_no_pass(folder, flags):
    folder.write({"test_a.py": "tries = []\ndef test_third():\n    tries.append(1)\n    assert len(tries) == 3\n"})
    command = "python -E -m pytest --reruns 2" if flags == "-E" else f"pytest --reruns 2 {flags}"
    assert len(folder.says(command, "weak", "rerun", min_tests=3).report.cases) == 1


def test_child_runs_add_no_cases(folder):
    outer = """import os, subprocess, sys
def test_outer():
    for env in (os.environ, {**os.environ, "PYTHONPATH": ""}):
        assert subprocess.run([sys.executable, "-m", "pytest", "inner.py"], env=env).returncode == 1
"""
    assert folder.write({"test_a.py": outer, "inner.py": RED}).results("pytest") == {"test_a::test_outer": "passed"}


@pytest.mark.slow
def test_xdist_counts_each_test_once(folder):
    folder.write({"test_a.py": OK + RED}).says("pytest -n 2", "contradicted", "1 of 2 failed")


def test_projects_sitecustomize_still_runs(folder):
    folder.write(
        {"lib/sitecustomize.py": "import sys; sys.seen = 1", "test_a.py": "def test_a(): import sys; sys.seen"}
    )
    folder.says("PYTHONPATH=lib pytest", "proved")


def test_run_that_dies_is_no_evidence(folder):
    folder.write({"a/test_a.py": OK, "b/test_b.py": OK + "def test_leave(): import os; os._exit(0)\n"})
    folder.says("pytest a; pytest b", "missing", "no full report")


@pytest.mark.parametrize(
    ("name", "source", "command"),
    [
        ("test_b.py", OK + "def test_leave(): import pytest; pytest.exit('', 0)", "pytest b"),
        ("test_b.py", OK + "def test_leave(): import pytest; pytest.exit('', 0)", "python -E -m pytest b"),
        ("conftest.py", "def pytest_runtestloop(): return True", "pytest b"),
        ("conftest.py", "import os; os._exit(0)", "pytest b"),
        ("test_b.py", "raise SystemExit(0)", "python -m unittest b.test_b"),
    ],
)
def test_run_that_ends_early_is_not_covered_by_another(folder, name, source, command):
    folder.write({"a/test_a.py": OK, "b/test_c.py": OK, f"b/{name}": source})
    first = "pytest a" if "-E" in command else 'pytest a --junitxml="$DONEWHEN_JUNIT"'
    verdict = folder.judge(f"{first} && {command}")
    assert not verdict.passed and verdict.exit_code == 0, verdict


RETRYING = """import pytest
from _pytest.runner import runtestprotocol
def pytest_runtest_protocol(item, nextitem):
    if any(report.failed for report in runtestprotocol(item, log=False, nextitem=nextitem)):
        item._initrequest()
        runtestprotocol(item, nextitem=nextitem)
        return True
"""


@pytest.mark.parametrize("flags", ["-p no:legacypath", pytest.param("-n 1 -W error", marks=pytest.mark.slow)])
def test_rerun_that_a_plugin_hides_is_weak(folder, flags):
    lucky = "tries = []\ndef test_lucky():\n    tries.append(1)\n    assert len(tries) > 1\n"
    verdict = folder.write({"conftest.py": RETRYING, "test_a.py": lucky + OK}).says(f"pytest {flags}", "weak", "rerun")
    assert [case.result for case in verdict.report.cases] == ["flaky", "passed"]


def test_secrets_stay_in_names_and_leave_the_output(folder, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    source = "import pytest\n@pytest.mark.parametrize('db', ['postgres'])\ndef test_login(db): assert not db"
    verdict = folder.write({"test_postgres.py": source}).judge("pytest")
    (case,) = verdict.report.cases
    assert (case.id, case.file) == ("test_postgres::test_login[postgres]", "test_postgres.py")
    assert "postgres" not in verdict.detail


def test_doctests_name_their_files(folder):
    suite = "import doctest\ndef load_tests(*_): return doctest.DocFileSuite('docs/use.rst')"
    folder.write({"docs/use.rst": ">>> 1\n1\n", "test_docs.py": suite})
    report = folder.judge("(cd docs; pytest --doctest-glob='*.rst'); python -m unittest").report
    assert [case.file for case in report.cases] == ["docs/use.rst"] * 2


def test_may_fail(folder):
    folder.write(
        {"test_a.py": RED + OK, "b/test_b.py": OK, "stop.py": OK + RED + "def test_z(): raise KeyboardInterrupt"}
    )
    folder.says("pytest -x", "proved", "2 tests passed; 1 may fail and did: test_a::test_red", may_fail="red")
    folder.says("pytest", "contradicted", "test_red", may_fail="ok")
    folder.says("pytest b; false", "contradicted", "exit 1", may_fail="red")
    folder.says("pytest stop.py", "contradicted", "stopped", may_fail="red")
    folder.says("pytest test_a.py && pytest b", "weak", "stopped before", may_fail="red")
    folder.says("pytest test_a.py; ls", "weak", "`ls` may have failed or been skipped", cases="ok")
    folder.says("pytest stop.py", "contradicted", "stopped", cases="ok")
    folder.says("echo 'FAIL Required test coverage of 90% not reached'; pytest", "weak", "coverage", may_fail="red")


@pytest.mark.parametrize(
    ("conftest", "command", "unbuilt"),
    [
        ("import absent", "pytest", True),
        ("def (", "python -m unittest conftest", True),
        ("import os; os.abort()", "pytest", False),
        ("", "pytest --no-such-flag", False),
        ("", "echo 'a.ts(1,1): error TS2304: no'; exit 2", True),
        ("", "echo '[ERROR] COMPILATION ERROR :'; exit 1", True),
    ],
)
def test_unbuilt(folder, conftest, command, unbuilt):
    verdict = folder.write({"conftest.py": conftest, "test_a.py": OK}).says(command, "contradicted")
    assert (verdict.report, verdict.unbuilt) == (None, unbuilt)


UNITTEST = {
    "tests/test_a.py": """import unittest
class Sum(unittest.TestCase):
    def test_bad(self): self.assertEqual(1, 2)
    def test_nested(self): unittest.TextTestRunner().run(Sum("test_bad"))
    def test_parts(self):
        for n in (0, 1):
            with self.subTest(n): self.assertTrue(n)
    def test_fine_parts(self):
        with self.subTest(1): pass
    @unittest.skip("later")
    def test_skip(self): pass
    @unittest.expectedFailure
    def test_known(self): self.fail()
class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no disk")
    def test_kept_back(self): pass
""",
    "tests/test_broken.py": "import absent\n",
}


def test_unittest(folder):
    verdict = folder.write(UNITTEST).judge("python -m unittest discover -f -s tests")
    assert {case.id: case.result for case in verdict.report.cases} == {
        "tests.test_a.Sum::test_bad": "failed",
        "tests.test_a.Sum::test_nested": "passed",
        "tests.test_a.Sum::test_parts": "failed",
        "tests.test_a.Sum::test_fine_parts": "passed",
        "tests.test_a.Sum::test_skip": "skipped",
        "tests.test_a.Sum::test_known": "skipped",
        "tests.test_a.Unready::test_kept_back": "failed",
        "test_broken": "failed",
    }
    first, *_, last = verdict.report.cases
    assert (first.file, first.function, first.message) == ("tests/test_a.py", "test_bad", "AssertionError: 1 != 2")
    assert last.stands_for == "test_broken" and first.comes_from("test_a") and not first.comes_from("test_broken")
