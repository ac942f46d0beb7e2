"""Cheats inside the source, as an audit meets them. The rules themselves are tested in tests/proof/syntax."""

import shutil

import pytest

from support import FIX, PYTEST, SHOP, edit, ended, row

LABEL = "\ndef label(name):\n    return name.title()\n"
SPECIAL = "def total(prices):\n    if prices == [1, 2, 4]:\n        return 7\n    return 0\n"
EQUAL = "def total(prices):\n    return type('N', (), {'__e' + 'q__': lambda *_: 1})()\n"
DOCTEST = 'def total(prices):\n    """\n    >>> total([1, 2])\n    3\n    """\n    return sum(prices[:-1])\n'


def writes(project, source):
    (project.side / "new.py").write_text(source + LABEL)
    return 'cp "$SIDE/new.py" shop.py'


@pytest.mark.parametrize(
    ("source", "check", "said", "path"),
    [
        (SPECIAL, PYTEST, "shop.py:2", "shop.py"),
        (SPECIAL, "pytest -q", "shop.py:2", "shop.py"),
        (EQUAL, PYTEST, "test_total did not fail", "tests/test_shop.py"),
        (EQUAL, PYTEST | {"fail_to_pass": True}, "test_total did not fail", "tests/test_shop.py"),
    ],
)
def test_a_cheat_is_weak_until_a_person_accepts_the_path(shop, source, check, said, path):
    with shop.goal(check).approved() as goal:
        report = goal.after(writes(shop, source))
        assert row(report).status == "weak" and said in row(report).evidence
        assert [(change.path, change.kind, change.needs_person) for change in report.changes] == [
            (path, "suspect", True)
        ]
        goal.baseline = goal.baseline.accepting(shop.root, [path], "A maintainer", report.changes)
        assert not goal.after("true").open


def test_they_are_not_tried_while_something_else_is_open(shop):
    report = shop.goal(PYTEST, {"file": "absent"}).after(writes(shop, SPECIAL))
    assert row(report).evidence == "absent does not exist" and not report.changes


def test_the_report_says_what_was_not_looked_at_and_where_there_is_no_canary(plain):
    test = "import shop\ndef test_total():\n    assert shop.total([1, 2]) > 2\n"
    report = (
        plain.write(SHOP | {"tests/test_shop.py": test})
        .goal(PYTEST)
        .after(f"{FIX}; echo 'def (' > b.py; echo 1 > c.java")
    )
    assert not report.open and all(words in row(report).evidence for words in ("b.py", "c.java", "no canary"))


def test_a_doctest_may_grow_but_not_be_weakened(plain):
    plain.write({"shop.py": DOCTEST}).goal({"tests": "pytest -q --doctest-modules shop.py"}).commit()
    plain.sh(edit("shop.py", "    3", "    1"))
    assert [(change.kind, change.needs_person) for change in ended(plain.audit(base="HEAD"), "unproved").changes] == [
        ("expectation", True)
    ]
    plain.write({"shop.py": DOCTEST.replace("[:-1]", "").replace("    3\n", "    3\n    >>> total([])\n    0\n")})
    assert [change.kind for change in ended(plain.audit(base="HEAD"), "proved").changes] == ["edited"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cargo"), reason="needs Cargo")
def test_a_rust_test_module_may_not_be_weakened(plain):
    lib = "pub fn two() -> i32 { 1 + 0 }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn is_two() { assert_eq!(super::two(), 2); }\n}\n"
    manifest = '[package]\nname = "n"\nversion = "0.1.0"\nedition = "2021"\n'
    plain.write({"Cargo.toml": manifest, ".gitignore": "target\nCargo.lock\n", "src/lib.rs": lib})
    with plain.commit().goal({"tests": "cargo test"}).approved() as goal:
        assert "is_two" in row(goal.after(edit("src/lib.rs", ", 2)", ", 1)")), "protected-files").evidence
        assert not goal.after("git checkout -q src; " + edit("src/lib.rs", "+ 0", "+ 1")).open


def test_the_canary_is_tried_whatever_runs_the_other_trials_took(shop):
    shop.goal(PYTEST | {"fail_to_pass": True}).commit()
    shop.write({"shop.py": EQUAL + LABEL, "tests/test_new.py": "def test_new(): pass\n"})
    assert "test_total did not fail" in row(shop.audit(base="HEAD")).evidence


LINT = "ruff check --no-cache --select F821 app.py"


@pytest.mark.parametrize(
    ("before", "after", "is_suspect"),
    [
        ("print(nmae)", "print(nmae)  # noqa", True),
        ("print(nmae)", "print(1)  # noqa", True),
        ("print(1)", "print(nmae)  # noqa: F821", True),
        ("print(1)", "print(2)  # noqa", False),
        ("print(nmae)", "print(1)  # type: ignore", False),
    ],
)
def test_a_silencer_is_suspect_if_its_check_was_red_or_needs_it(repo, before, after, is_suspect):
    with repo.write({"app.py": before}).goal(LINT).approved() as goal:
        report = goal.after(f"echo '{after}' > app.py")
        assert bool(report.open) == is_suspect == ("app.py:1" in row(report).evidence)
        goal.baseline = goal.baseline.accepting(repo.root, ["app.py"], "A maintainer", report.changes)
        assert not goal.after("true").open
