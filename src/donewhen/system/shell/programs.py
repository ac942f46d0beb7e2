"""What is known about programs by their names, as data."""

import re


def names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


SHELLS = names("bash sh dash zsh ksh")
CANNOT_FAIL = names("true : echo printf cd pushd popd pwd set shopt trap umask")
BUILTINS = CANNOT_FAIL | names(
    """. [ alias break builtin command continue declare disown eval exec exit export false getopts hash jobs kill let
    local mapfile read readarray readonly return shift source test time times type ulimit unset wait"""
)

PYTHON = re.compile(r"(?:python|pypy)[\d.]*")
INTERPRETERS = names("node tsx ts-node vite-node ruby perl php lua Rscript julia pwsh")
"""Each runs the file that is its first operand, as Python does."""
INTERPRETER_VALUES = names("-W -X -I -r -C --require --import --loader --conditions --env-file --env-file-if-exists")
"""Their options that take a value."""
SCRIPT_SUFFIXES = tuple(names(".sh .bash .py .js .mjs .cjs .ts .mts .cts .rb .pl .php .lua .R .jl .awk .jq .ps1"))

JUDGES = names(
    """pytest py.test unittest xmlrunner doctest vitest jest mocha gotestsum go cargo mvn mvnw gradle gradlew
    ruff mypy pyright basedpyright ty flake8 pylint pyflakes pycodestyle pydocstyle black isort bandit vulture radon
    xenon lizard interrogate codespell py_compile compileall coverage pre-commit eslint tsc vue-tsc prettier biome
    oxlint xo standard stylelint golangci-lint gofmt shellcheck shfmt bashate checkbashisms semgrep jscpd cloc tokei scc
    test [ grep egrep fgrep rg wc du stat file diff cmp sha256sum md5sum chmod"""
)
"""These test, lint or measure the files that they are given. Such a file is the work, and no part of the check."""
HANDLERS = CANNOT_FAIL | names(
    """cat head tail tee sed cut sort uniq tr ls cp mv rm ln mkdir touch tar gzip git curl wget which command type hash
    dirname basename realpath readlink pip pip3 apt apt-get brew conda uv poetry pdm pipenv
    esbuild terser rollup webpack vite exit return"""
)
"""These move, print or install what they are given, and run none of it."""
