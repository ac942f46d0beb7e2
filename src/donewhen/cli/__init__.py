"""The `donewhen` command. Importing takes longer than most commands' work, so each imports only what it needs."""

import importlib
import sys

from donewhen.errors import UsageError
from donewhen.state.database import Database
from donewhen.state.prefect import launch
from donewhen.system import cancel, process

_GROUPS = {
    "Write a goal": ["demo.demo", "init.init", "plan.plan", "check.check"],
    "Run it": ["run.run", "run.resume", "run.drain", "attach.attach", "attach.detach", "serve.serve"],
    "Follow and steer it": [
        *("state.status", "history.log", "history.diff", "steering.tell", "steering.stop", "listing.list_goals")
    ],
    "Answer it": ["accept.accept", "signoff.signoff", "history.restore", "state.reset"],
    "Ship it": ["audit.audit", "land.land"],
}
"""Each command, as its module and its function."""
_RUN_A_FLOW = ("run", "resume", "drain", "attach")


def _name(command: str) -> str:
    return command.partition(".")[2].removesuffix("_goals")


def _version() -> str:
    from importlib import metadata

    return f"donewhen {metadata.version('donewhen')}"


def _dispatch(wanted: str) -> int:
    import cyclopts

    app = cyclopts.App(
        name="donewhen",
        help="Run a coding agent in a loop until the goal is proved, not until it says so.",
        version=_version,
        default_parameter=cyclopts.Parameter(negative=(), show_default=False),
        result_action="return_value",
        suppress_keyboard_interrupt=False,  # it would exit with 130 after SIGTERM too
    )
    is_known = any(_name(command) == wanted for commands in _GROUPS.values() for command in commands)
    if not is_known:
        app.register_install_completion_command()
        about = cyclopts.Group("About donewhen")
        for flag in ("--help", "--version", "--install-completion"):
            app[flag].group = about
    for title, commands in _GROUPS.items():
        group = cyclopts.Group.create_ordered(title)
        for order, command in enumerate(commands):
            if _name(command) == wanted or not is_known:
                module, _, function = command.partition(".")
                found = getattr(importlib.import_module(f"{__name__}.{module}"), function)
                app.command(found, name=_name(command), group=group, sort_key=order)
    cancel.check()
    try:
        return int(app(exit_on_error=False) or 0)
    except cyclopts.CycloptsError:
        return 2


def main() -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    wanted = "".join(sys.argv[1:2])
    try:
        with process.set_for_ourselves(launch.NO_TELEMETRY):
            if wanted in _RUN_A_FLOW and Database.found():
                launch.for_this_process(lasting=False)  # its start is the longest wait
            return _dispatch(wanted)
    except Exception as error:
        from donewhen.cli.exits import EXIT_CODES, explain
        from donewhen.report.console import console

        console(stderr=True).print(f"error: {explain(error)}", style="red", soft_wrap=True)
        return 2 if isinstance(error, UsageError) else EXIT_CODES[getattr(error, "outcome", "error")]
