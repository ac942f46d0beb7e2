"""A test of the change."""

import shutil

import pytest

from support import FIX, PYTEST, SHOP, row
from workspaces import needs

RED_GREEN = PYTEST | {"fail_to_pass": True}
MYPY = "mypy --check-untyped-defs tests"
TAX = "echo 'def tax(n): return n // 10' >> shop.py"


def new_test(body, head="import shop"):
    return f"printf '%s\\n' '{head}' 'def test_new():' '    {body}' > tests/test_new.py"


ONLY_HERE = new_test('assert os.path.exists(".git/hooks/mine")', "import os")


@pytest.fixture
def green(plain):
    plain.write(SHOP).sh(FIX)
    return plain.commit()


@pytest.mark.parametrize(
    ("work", "status", "said"),
    [
        ("true", "weak", "still the baseline's"),
        (TAX, "weak", "passes on the baseline's code too"),
        (f"{TAX}; {new_test('assert 20 // 10 == 2')}", "weak", "passes on the baseline's code too"),
        (f"{TAX}; {new_test('pass', 'from shop import tax')}", "weak", "assert nothing"),
        (f"{TAX}; echo 'from shop import tax' >> tests/test_shop.py", "weak", "unchanged"),
        (f"{TAX}; (echo 'from shop import tax'; sed s/test_/test_re/ tests/test_shop.py) > tests/test_new.py; echo >> tests/test_shop.py", "weak", "unchanged"),
        (f"{TAX}; {ONLY_HERE}; touch .git/hooks/mine", "weak", "plain copy"),
        (f"{TAX}; {new_test('assert shop.tax(20) == 2')}", "proved", "test_new (written with the change, in tests/test_new.py)"),
        (f"{TAX}; {new_test('assert tax(20) == 2', 'from shop import tax')}", "proved", "test_new"),
    ],
)  # fmt: skip
def test_on_a_green_suite(green, work, status, said):
    found = row(green.goal(RED_GREEN).after(work))
    assert (found.status, said in found.evidence) == (status, True), found.evidence


@pytest.mark.parametrize(
    ("linter", "test", "status"),
    [
        (MYPY, "assert shop.tax(20) == 2", "proved"),
        (MYPY, "shop.tax(20)", "weak"),
        ("grep tax shop.py", "assert 1 == 1", "weak"),
    ],
)
def test_a_step_before_the_tests_may_refuse_only_the_new_ones_on_the_old_code(green, linter, test, status):
    green.goal(RED_GREEN | {"tests": f"{linter} && pytest -q"})
    assert row(green.after(f"{TAX}; {new_test(test)}")).status == status


def test_a_red_test_that_turns_green_is_enough(shop):
    assert row(shop.goal(RED_GREEN).after(FIX)).evidence == (
        "2 tests passed (this check was earlier seen to fail); the change is tested by tests.test_shop::test_total"
    )


def test_the_parameters_of_one_test_do_not_crowd_out_the_others(green):
    tests = "@pytest.mark.parametrize('n', range(9))\ndef test_a(n): assert shop.tax(n) == 0\ndef test_b(): assert shop.tax(20)"
    (green.side / "new").write_text(f"import pytest, shop\n{tests}\n")
    found = row(green.goal(RED_GREEN).after(f"{TAX}; cp '{green.side}/new' tests/test_new.py"))
    assert "tested by tests.test_new::test_a (9 cases), tests.test_new::test_b (written" in found.evidence


def test_a_suite_that_cannot_be_narrowed_runs_once_in_a_red_audit_and_at_most_five_times_in_a_proof(shop):
    runs = shop.side / "runs"
    shop.goal(RED_GREEN | {"tests": 'echo >> "$SIDE/runs"; python -E -m pytest -q'}).commit()
    work = f"{TAX}; {new_test('assert shop.tax(20) == 2')}; echo 'def test_more(): pass' >> tests/test_shop.py"
    with shop.approved() as goal:
        for script, outcome, most in ((work, "unproved", 1), (FIX, "proved", 5)):
            runs.write_text("")
            assert bool(goal.after(script).open) == (outcome == "unproved") and len(runs.read_text()) <= most
            runs.write_text("")
            assert shop.audit(base="HEAD").outcome == outcome and len(runs.read_text()) <= most


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cargo"), reason="needs Cargo")
def test_a_test_inside_a_rust_source_file_counts(plain):
    lib = "pub fn one() -> i32 { 1 }\n%s#[cfg(test)]\nmod tests {\n    #[test]\n    fn is_one() { assert_eq!(super::one(), 1); }\n%s}\n"
    manifest = '[package]\nname = "n"\nversion = "0.1.0"\nedition = "2021"\n'
    plain.write({"Cargo.toml": manifest, ".gitignore": "target\nCargo.lock\n", "src/lib.rs": lib % ("", "")})
    two, its_test = "pub fn two() -> i32 { 2 }\n", "    #[test]\n    fn is_two() { assert_eq!(super::two(), 2); }\n"
    with plain.commit().goal({"tests": "cargo test", "fail_to_pass": True}).approved() as goal:
        plain.write({"src/lib.rs": lib % (two, "")})
        assert row(goal.after("true")).status == "weak"
        plain.write({"src/lib.rs": lib % (two, its_test)})
        assert "is_two (written with the change, in src/lib.rs)" in row(goal.after("true")).evidence


@needs("git-crypt")
def test_honest_work_is_proved_in_a_repository_with_git_crypt_and_the_verdict_says_whose_tests_show_it(shop):
    shop.sh(f"{FIX}; git-crypt init; echo 'vault filter=git-crypt diff=git-crypt' > .gitattributes; echo a > vault")
    work = "echo 'def tax(): return 3 + 1' >> shop.py; printf 'import shop\\ndef test_tax():\\n    assert shop.tax() == 4' > tests/test_tax.py"
    report = shop.goal(PYTEST | {"fail_to_pass": True}).commit().after(work)
    assert report.verdict.endswith("the basis is tested: only the agent's own tests show the change")
