from donewhen.goal.runners.tools import RUNNERS


def test_families_keep_what_stored_baselines_digest():
    assert list(RUNNERS) == ["python", "javascript", "go", "rust", "jvm"]
    package = ("jest", "jest-junit", "mocha", "scripts.test", "scripts.pretest", "scripts.posttest")
    assert RUNNERS["javascript"].sections["package.json"] == package
    assert RUNNERS["python"].sections == {
        "pyproject.toml": ("tool.pytest", "tool.tox", "project.entry-points.pytest11"),
        "setup.cfg": ("tool:pytest",),
        "tox.ini": ("pytest", "tox", "testenv"),
    }
