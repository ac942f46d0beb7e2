"""What donewhen knows about test runners and linters, as data. Globs match at any depth."""

import functools
import operator

from donewhen.goal.runners.base import Tool
from donewhen.goal.runners.registry import ALL


def _family(name: str) -> Tool:
    return functools.reduce(operator.or_, (runner.protects for runner in ALL if runner.family == name))


RUNNERS = {
    **{runner.family: _family(runner.family) for runner in ALL},
    "jvm": Tool(
        programs=("mvn test", "mvn verify", "mvnw test", "mvnw verify", "gradle test", "gradlew test"),
        tests=tuple(f"*{name}.{ext}" for name in ("Test", "Tests", "IT") for ext in ("java", "kt", "scala", "groovy")),
        settings=("junit-platform.properties", "testng.xml", ".mvn/maven.config"),
        sections={
            "pom.xml": (r"(?s)maven-(?:surefire|failsafe)-plugin.*?</plugin>", r"<(?:skipTests|maven\.test\.)[^/]*"),
            **dict.fromkeys(("build.gradle", "build.gradle.kts"), (r"(?m)^.*\b[tT]est\b\W*\{",)),
        },
    ),
}

LINTERS = {
    "ruff": Tool(("ruff",), ("ruff.toml", ".ruff.toml"), {"pyproject.toml": ("tool.ruff",)}, modules=("ruff",)),
    "mypy": Tool(
        ("mypy",),
        ("mypy.ini", ".mypy.ini"),
        {"pyproject.toml": ("tool.mypy",), "setup.cfg": ("mypy",)},
        modules=("mypy",),
    ),
    "pyright": Tool(("pyright", "basedpyright"), ("pyrightconfig.json",), {"pyproject.toml": ("tool.pyright",)}),
    "flake8": Tool(("flake8",), (".flake8",), {"setup.cfg": ("flake8",), "tox.ini": ("flake8",)}, modules=("flake8",)),
    "pylint": Tool(
        ("pylint",), ("pylintrc", ".pylintrc"), {"pyproject.toml": ("tool.pylint",), "setup.cfg": ("pylint",)}
    ),
    "black": Tool(("black",), (), {"pyproject.toml": ("tool.black",)}),
    "pre-commit": Tool(("pre-commit",), (".pre-commit-config.yaml",)),
    "eslint": Tool(
        ("eslint",), ("eslint.config.*", ".eslintrc*", ".eslintignore"), {"package.json": ("eslintConfig",)}
    ),
    "tsc": Tool(("tsc", "vue-tsc"), ("tsconfig*.json", "jsconfig.json")),
    "prettier": Tool(
        ("prettier",), (".prettierrc*", ".prettierignore", "prettier.config.*"), {"package.json": ("prettier",)}
    ),
    "biome": Tool(("biome",), ("biome.json", "biome.jsonc")),
    "clippy": Tool(("cargo clippy",), ("clippy.toml", ".clippy.toml"), {"Cargo.toml": ("lints", "workspace.lints")}),
    "golangci-lint": Tool(("golangci-lint",), (".golangci.*",)),
    "shellcheck": Tool(("shellcheck",), (".shellcheckrc",)),
}

TOOLS = RUNNERS | LINTERS

TEST_SUPPORT = (
    *("test/", "tests/", "__tests__/", "testdata/", "test_data/", "__mocks__/", "__fixtures__/", "__snapshots__/"),
    *("conftest.py", "testutil*", "test_util*", "test-util*", "test_helper*", "test-helper*", "*.snap", "*.golden"),
    *("*_spec.rb", "spec_helper.rb", "*_test.rb"),
)
"""Helpers and data, which are protected along with the tests."""

NEVER_COLLECTED = ("build", "dist", "venv", ".*")
"""Folders that are not looked into where git ignores them, since the runners pass them over too."""
BUILD_OUTPUT = ("_build", "target", "out", "coverage", "htmlcov", "vendor", "env", "site-packages")
"""Folders that are not looked into where git ignored them at the baseline."""
