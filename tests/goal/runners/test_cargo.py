import pytest

pytestmark = pytest.mark.slow

LIB = """/// ```
/// assert_eq!(calc::add(1, 1), 2);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a + b }
#[cfg(test)]
mod tests {
    #[test] fn adds() { println!("test fake ... ok"); assert_eq!(super::add(2, 3), 6); }
    #[test] #[ignore = "slow"] fn later() {}
    #[test] #[should_panic] fn panics() { panic!() }
}
"""
OK = '#[test] fn adds() { print!("no newline") }\n'


@pytest.fixture
def crates(folder):
    files = {"Cargo.toml": '[workspace]\nmembers = ["calc", "other"]\nresolver = "2"\n', "calc/src/lib.rs": LIB}
    for name in ("calc", "other"):
        files[f"{name}/Cargo.toml"] = f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n'
        files[f"{name}/tests/sum.rs"] = OK
    return folder.needing("cargo").write(files)


@pytest.mark.parametrize("command", ["cargo test", "cargo -q --color always test -- --test-threads=1"])
def test_cases(crates, command):
    verdict = crates.judge(command)
    assert {case.id: case.result for case in verdict.report.cases} == {
        "calc/src/lib.rs::tests::adds": "failed",
        "calc/src/lib.rs::tests::later": "skipped",
        "calc/src/lib.rs::tests::panics": "passed",
        "calc/tests/sum.rs::adds": "passed",
        "other/tests/sum.rs::adds": "passed",
        "calc/src/lib.rs::add (doctest)": "passed",
    }
    (failed,) = verdict.report.having("failed")
    assert (failed.file, failed.function) == ("calc/src/lib.rs", "adds") and "right: 6" in failed.message
    assert '"reason"' not in verdict.detail


def test_alias_is_expanded_and_a_module_names_its_own_file(crates):
    crates.write({".cargo/config.toml": '[alias]\nt = "test -p other"\nci = ["t", "--lib"]\n'})
    crates.write({"other/src/lib.rs": "mod sum;", "other/src/sum.rs": f"mod tests {{ {OK} }}"})
    (case,) = crates.says("cargo ci", "proved").report.cases
    assert (case.id, case.file) == ("other/src/lib.rs::sum::tests::adds", "other/src/sum.rs")


def test_uncaptured_output(crates):
    crates.says("cargo test -p other -- --nocapture --test-threads=1", "proved", "1 test passed")


def test_failed_build_stands_for_every_test(crates):
    real = crates.judge("cargo test").report.cases
    (case,) = crates.write({"calc/tests/new.rs": "#[test] fn subs() { calc::sub(); }"}).judge("cargo test").report.cases
    assert case.result == "failed" and "`sub`" in case.message
    assert all(test.comes_from(case.stands_for) for test in real)


@pytest.mark.parametrize(("end", "status"), [("exit(0)", "missing"), ("abort()", "contradicted")])
def test_program_that_dies_is_no_pass(crates, end, status):
    crates.write({"other/tests/sum.rs": f"{OK}#[test] fn leaves() {{ std::process::{end} }}"})
    crates.says("cargo test -p other -- --test-threads=1", status, may_fail="leaves")


def test_may_fail_does_not_cover_a_program_with_no_harness(crates):
    crates.says("cargo test", "proved", "1 may fail", may_fail="tests::adds")
    manifest = (crates.root / "other/Cargo.toml").read_text() + '[[test]]\nname = "sum"\nharness = false\n'
    crates.write({"other/Cargo.toml": manifest, "other/tests/sum.rs": "fn main() { panic!() }"})
    crates.says("cargo test", "contradicted", "other/tests/sum.rs failed", may_fail="tests::adds")


def test_files_that_trybuild_lists_are_no_tests(crates):
    # Like trybuild, it writes past the capture of the test's output.
    lists = (
        r'use std::io::Write; #[test] fn ui() { std::io::stderr().write_all(b"test tests/ui/a.rs ... ok\n").unwrap(); }'
    )
    verdict = crates.write({"other/src/lib.rs": lists}).says("cargo test -p other --lib", "proved", "1 test passed")
    assert [case.id for case in verdict.report.cases] == ["other/src/lib.rs::ui"]
