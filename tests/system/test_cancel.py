import asyncio
import contextvars
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from donewhen.system import cancel, process
from support import is_alive, unconfined, until

PROGRAM = """
import os, signal, sys, time
from donewhen.system import cancel

def work():
{work}

try:
    cancel.run_until_signalled(work, deadline={deadline})
except cancel.Interrupted as ending:
    sys.exit(ending.code)
"""


def run_program(work, deadline=0):
    program = PROGRAM.format(work=textwrap.indent(work, "    "), deadline=deadline)
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=50)


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_ends_a_wait_with_its_exit_code(name, code):
    done = run_program(f"os.kill(os.getpid(), signal.{name}); cancel.sleep(600)")
    assert (done.returncode, done.stderr) == (code, "")


def test_the_deadline_cancels():
    assert run_program("cancel.sleep(600)", deadline=1).returncode == 142


def test_no_later_signal_cuts_the_cleanup_short_or_changes_the_exit_code():
    done = run_program(
        "try: os.kill(os.getpid(), signal.SIGTERM); cancel.sleep(600)\n"
        "finally: os.kill(os.getpid(), signal.SIGINT); time.sleep(0.2); print('saved'); cancel.check()"
    )
    assert (done.returncode, done.stdout) == (143, "saved\n")


def test_a_cleanup_that_is_stuck_is_given_up_and_says_where():
    done = run_program("cancel.LONGEST_CLEANUP = 0.3; os.kill(os.getpid(), signal.SIGINT); time.sleep(600)")
    assert done.returncode == 1 and "in work" in done.stderr


def test_an_error_stays_what_it_is():
    assert run_program("1 / 0").stderr.endswith("ZeroDivisionError: division by zero\n")


def test_a_scope_ends_the_process_of_another_thread(tmp_path):
    said = bytearray()
    argv = process.bash("echo $$; exec sleep 600")
    with cancel.scope() as cancel_all, ThreadPoolExecutor() as threads:
        in_scope = contextvars.copy_context().run
        job = threads.submit(
            in_scope, process.run, argv, unconfined(tmp_path, os.environ), timeout=600, stdout=said.extend
        )
        until(lambda: said)
        cancel_all()
        assert isinstance(job.exception(), cancel.Interrupted)
    assert not is_alive(int(said))


def test_cancelled_work_starts_a_process_only_to_clean_up(tmp_path):
    place = unconfined(tmp_path, os.environ)
    with cancel.scope() as cancel_all:
        cancel_all()
        with pytest.raises(cancel.Interrupted):
            process.run_script("touch work", place)
        with cancel.shielded():
            process.run_script("touch cleanup", place)
    assert os.listdir(tmp_path) == ["cleanup"]


def test_a_scope_hears_the_outer_one():
    with cancel.scope() as cancel_outer, cancel.scope():
        cancel_outer()
        assert cancel.is_requested()


def test_a_cancelled_scope_leaves_what_follows_alone():
    with cancel.scope() as cancel_all:
        cancel_all()
    assert not cancel.is_requested()


def test_a_question_is_given_up():
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", 0) as keys, open(terminal) as stdin, cancel.scope() as cancel_all:
        keys.write(b"yes\n")
        assert cancel.read_line(stdin) == "yes\n"
        cancel_all()
        with pytest.raises(cancel.Interrupted):
            cancel.read_line(stdin)


def test_a_coroutine_cleans_up_before_it_is_given_up():
    cleaned = []

    async def work():
        try:
            cancel_all()
            await asyncio.sleep(600)
        finally:
            await asyncio.sleep(0.01)
            cleaned.append(True)

    with cancel.scope() as cancel_all, pytest.raises(cancel.Interrupted):
        cancel.run_async(work())
    assert cleaned
