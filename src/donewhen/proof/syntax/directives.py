"""The comments and annotations that make a linter, a type checker, a formatter or a coverage tool look away."""

import re

_COMMENT = r"(?:#+|//+|/\*+|<!--|--)[\s*]*"
_RUST = r"#\s*!?\s*\[\s*(?:cfg_attr\s*\(.*\b)?"
_ANYWHERE = r".*\b"

# Each pattern is matched at the start of a comment or annotation, in either case.
_PATTERNS = {
    _COMMENT + r"noqa\b": "ruff flake8",
    _COMMENT + r"flake8\s*[:=]\s*noqa": "ruff flake8",
    _COMMENT + r"ruff\s*:\s*(noqa|disable|ignore|file-ignore|isort\s*:\s*(skip|off))": "ruff",
    _COMMENT + r"isort\s*:\s*(skip|off)": "ruff isort",
    _COMMENT + r"(fmt\s*:\s*(off|skip)|yapf\s*:\s*disable)": "ruff black yapf",
    _COMMENT + r"(nopep8|autopep8\s*:\s*off)": "pycodestyle autopep8",
    _ANYWHERE + r"pylint\s*:\s*(disable|skip-file)": "pylint",
    _COMMENT + r"type\s*:\s*ignore": "mypy pyright basedpyright ty pyrefly",
    _COMMENT + r"mypy\s*:.*(ignore|disable|allow-(?<!disallow-)|no-|=\s*false)": "mypy",
    _COMMENT + r"(based)?pyright\s*:\s*(ignore|basic|standard|.*=\s*(false|none|warn|info))": "pyright basedpyright",
    _COMMENT + r"ty\s*:\s*ignore": "ty",
    _COMMENT + r"(pyrefly\s*:\s*ignore|pyre-(ignore|fixme))": "pyrefly pyre",
    _COMMENT + r"pytype\s*:\s*(disable|skip-file)": "pytype",
    _COMMENT + r"(#?nosec\b|gosec:disable)": "bandit gosec golangci-lint",
    _COMMENT + r"pragma[:\s]?\s*no\s*(cover|branch)": "coverage",
    _COMMENT + r"eslint-disable": "eslint oxlint",
    r"/\*\s*(eslint\s.*:[\s\[\"']*(off|warn|0|1)\b|globals?\s|exported\s)": "eslint",
    _COMMENT + r"@ts-(ignore|nocheck|expect-error)": "tsc",
    _COMMENT + r"(\$Flow(FixMe|ExpectedError|Ignore)|@noflow)": "flow",
    _COMMENT + r"tslint:disable": "tslint",
    _COMMENT + r"jshint\s+ignore": "jshint",
    _COMMENT + r"biome-ignore(?!-end)": "biome",
    _COMMENT + r"oxlint-disable": "oxlint",
    _COMMENT + r"prettier-ignore(?!-end)": "prettier",
    _COMMENT + r"deno-(lint|fmt|coverage)-ignore(?!-stop)": "deno",
    _COMMENT + r"stylelint-disable": "stylelint",
    _COMMENT + r"svelte-ignore": "svelte-check",
    _COMMENT + r"((istanbul|c8|v8)\s+ignore(?!\s+stop)|node:coverage\s+(disable|ignore))": "coverage istanbul nyc c8",
    _COMMENT + r"nolint(?!end)": "golangci-lint clang-tidy cpplint",
    _COMMENT + r"lint:(file-)?ignore": "staticcheck golangci-lint",
    _COMMENT + r"revive:disable": "revive golangci-lint",
    _RUST + r"(allow|expect)\s*\(": "clippy rustc",
    _RUST + r"rustfmt(\s*::\s*|_)skip": "rustfmt",
    _RUST + r"(coverage\s*\(\s*off|no_coverage|cfg\(not\(tarpaulin)": "coverage llvm-cov tarpaulin",
    _ANYWHERE + r"(LCOV|GCOVR?|GRCOV)_EXCL_(BR_)?(LINE|START)": "coverage lcov gcovr grcov",
    _COMMENT + r"shellcheck\s(.*\s)?disable=": "shellcheck",
    _COMMENT + r"hadolint\s+(global\s+)?ignore": "hadolint",
    _COMMENT + r"yamllint\s+disable": "yamllint",
    _COMMENT + r"markdownlint-disable": "markdownlint",
    _COMMENT + r"(rubocop|standard)\s*:\s*(disable|todo)": "rubocop standardrb",
    _COMMENT + r":nocov:": "coverage simplecov",
    _COMMENT + r"swiftlint:disable": "swiftlint",
    _COMMENT + r"clang-format\s+off": "clang-format",
    _COMMENT + r"cppcheck-suppress": "cppcheck",
    _COMMENT + r"luacheck:\s*(push\s+)?ignore": "luacheck",
    _COMMENT + r"tflint-ignore": "tflint",
    _COMMENT + r"(phpcs:(ignore|disable)|@phpstan-ignore|@psalm-suppress)": "phpcs phpstan psalm",
    _ANYWHERE + r"nosem(grep)?\b": "semgrep",
    _ANYWHERE + r"codespell:ignore": "codespell",
    _ANYWHERE + r"(gitleaks:allow|pragma:\s*allowlist)": "gitleaks detect-secrets",
    r"@(file:)?Suppress": "javac checkstyle pmd spotbugs detekt ktlint",
    r"#\s*pragma\s+(warning[\s(]+disable|\w+\s+diagnostic\s+ignored)": "dotnet gcc clang",
}
_TOOLS = {re.compile(pattern, re.IGNORECASE | re.DOTALL): names.split() for pattern, names in _PATTERNS.items()}


def tools_silenced_by(comment: str) -> tuple[str, ...]:
    """Return the tools that obey this comment or annotation. Every measure of coverage is also named `coverage`."""
    tools = [tool for pattern, names in _TOOLS.items() if pattern.match(comment) for tool in names]
    return tuple(dict.fromkeys(tools))
