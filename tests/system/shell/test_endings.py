"""What is read from a command without running it."""

import itertools
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from donewhen.system.shell import can_fail, needed_programs


@pytest.mark.parametrize(
    "script",
    [
        "true",
        ":",
        "/bin/true",
        "echo ok > log",
        'echo "$(pytest)"',
        "cd tests; pytest || true",
        "pytest 2>&1 | tail -3 || :",
        "pytest || exit 0",
        "test -s f && echo COMPLETE || echo NOT_DONE",
        "[[ -s f ]] && echo yes || echo no",
        "if pytest; then echo yes; elif a; then echo maybe; else echo no; fi",
        "set +e; pytest; exit 0",
        "set +o pipefail; pytest | echo",
        "! grep TODO a; echo checked",
        "pytest &",
        "trap 'exit 0' EXIT; pytest",
        "bash -c 'pytest; echo done'",
        "for f in *.py; do python $f || true; done",
        'ls | while read f; do python "$f"; done || true',
        'while read f; do python "$f" || true; done',
        "case $x in a) echo a;; *) echo b;; esac",
        "check() { pytest || true; }; check",
        "FOO=1 ./run.sh || echo failed # no matter",
    ],
)
def test_cannot_fail(script):
    assert not can_fail(script)


@pytest.mark.parametrize(
    "script",
    [
        "pytest",
        "pytest; exit 0",
        "pytest | tee log",
        "! grep -rn TODO . 2>/dev/null",
        "test ! -e core",
        "if [ -f a ]; then grep x a; fi",
        "if grep -q TODO a; then exit 1; fi",
        "grep -q TODO a && exit 1 || true",
        "set +e; pytest; code=$?; exit $code",
        "x=$(pytest)",
        "echo ${REQUIRED:?}",
        "(( $(wc -l < a) < 5 ))",
        "die() { exit 1; }; pytest || die",
        "check() { pytest; }; check",
        "pytest & wait $!",
        "case $x in a) pytest;; esac",
        'while read f; do python "$f"; done',
        "if then (",
    ],
)
def test_can_fail(script):
    assert can_fail(script)


scripts = st.recursive(
    st.sampled_from(["@", "@", "true", "echo", "exit 0"]),
    lambda inner: st.one_of(
        st.tuples(st.sampled_from(["{} && {}", "{} || {}", "{}; {}", "if {}; then {}; fi"]), inner, inner),
        st.tuples(st.sampled_from(["{{ {}; }}", "( {} )", "! ( {} )", "( {} ) | true"]), inner),
    ).map(lambda parts: parts[0].format(*parts[1:])),
    max_leaves=4,
)


@settings(max_examples=150)
@given(scripts)
def test_bash_agrees(script):
    """Each `@` is a program, which bash is made to run with every mix of passes and failures."""
    template = script.replace("| true", "| { read || :; read || :; read || :; read || :; read || :; }")
    mixes = itertools.product(["test 1", "test ''"], repeat=script.count("@"))
    argvs = (["bash", "-e", "-o", "pipefail", "-c", template.replace("@", "%s") % mix] for mix in mixes)
    failed = any(subprocess.run(argv, capture_output=True).returncode for argv in argvs)
    assert can_fail(script.replace("@", "program")) == failed


@pytest.mark.parametrize(
    ("script", "needed"),
    [
        ("! rg TODO 2>/dev/null", ["rg"]),
        ("cd a && A=1 lint | tee $(name)", ["lint", "tee", "name"]),
        ("./tool; $TOOL", []),
        ("rg a || grep a", ["grep"]),
        ("source .venv/bin/activate && pytest", []),
        ("f() { a; }; f", ["a"]),
    ],
)
def test_needed_programs(script, needed):
    assert needed_programs(script) == needed
