"""Each program sends itself a signal at a moment when an exception is easily lost or does harm."""

import subprocess
import sys
import textwrap

import pytest

PROGRAM = """
import contextlib, os, signal, sys, time
from donewhen import interrupt

def ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)

interrupt.catch_signals()
try:
    with interrupt.interruptible():
{work}
except interrupt.Interrupted as ending:
    code = ending.code
else:
    code = 0
time.sleep(0.3)  # for another attempt to raise it, which would cut the last lines short
print("last lines")
sys.exit(code)
"""


def run(work, folder, env=None):
    program = PROGRAM.format(work=textwrap.indent(textwrap.dedent(work), " " * 8))
    return subprocess.run([sys.executable, "-c", program], cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    "work",
    [
        "type('Lossy', (), {'__del__': ctrl_c})(); time.sleep(60)",
        "with contextlib.suppress(BaseException): ctrl_c()\ntime.sleep(60)",
        """
        from pydantic_core import SchemaSerializer, core_schema as schema
        lossy = schema.any_schema(serialization=schema.plain_serializer_function_ser_schema(ctrl_c))
        SchemaSerializer(lossy).to_python(1)
        """,
        "try: 1 / 0\nexcept ZeroDivisionError: ctrl_c(); time.sleep(60)",
    ],
    ids=["dropped by a finaliser", "caught", "turned into another error", "while an error is handled"],
)
def test_a_signal_ends_the_work_wherever_it_arrives(work, tmp_path):
    done = run(work, tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (130, "last lines\n", "")


@pytest.mark.served
def test_sigterm_is_not_lost_inside_a_flow(plain):
    work = """
        from donewhen.cli.connection import connected
        with connected():
            import prefect
            @prefect.flow
            def lossy():
                with contextlib.suppress(BaseException): signal.raise_signal(signal.SIGTERM)
                time.sleep(60)
            lossy()
    """
    assert run(work, plain.root, plain.env).returncode == 143


def test_an_import_is_finished_first(tmp_path):
    (tmp_path / "library.py").write_text("import __main__, time; __main__.ctrl_c(); time.sleep(0.3); print('whole')")
    done = run("import library; time.sleep(60)", tmp_path)
    assert (done.returncode, done.stdout) == (130, "whole\nlast lines\n")


def test_no_later_signal_cuts_the_cleanup_short_or_changes_the_exit_code(tmp_path):
    done = run("try: signal.raise_signal(signal.SIGTERM)\nfinally: ctrl_c(); time.sleep(0.3); print('saved')", tmp_path)
    assert (done.returncode, done.stdout) == (143, "saved\nlast lines\n")


def test_a_cleanup_that_is_stuck_is_given_up_and_says_where(tmp_path):
    done = run(
        "def stuck(): time.sleep(60)\ninterrupt.LONGEST_CLEANUP = 0.3\ntry: ctrl_c()\nfinally: stuck()", tmp_path
    )
    assert done.returncode == 1 and "in stuck" in done.stderr and not done.stdout


def test_without_a_signal_an_error_stays_what_it_is(tmp_path):
    assert run("1 / 0", tmp_path).stderr.endswith("ZeroDivisionError: division by zero\n")
