"""pytest. A `sitecustomize` on PYTHONPATH has it load a plugin."""

import shlex

from donewhen.goal.runners.base import Launch, Runner, Tool
from donewhen.system import shell

FALLBACK = "pytest.xml"
"""The JUnit report of a pytest that the plugin did not reach, as under `python -I`."""


def hook_python(launch: Launch) -> None:
    (launch.folder / "sitecustomize.py").write_text("from donewhen_hooks.python import start\n\nstart()\n")
    launch.env["DONEWHEN_HOOKS"] = str(launch.folder)
    launch.prepend("PYTHONPATH", launch.folder)
    report = shlex.quote(f"--junitxml={launch.folder / FALLBACK}")
    launch.append("PYTEST_ADDOPTS", f"--continue-on-collection-errors {report}")
    # A command that sets PYTHONPATH itself would drop the hooks.
    launch.script = shell.prefix_values(launch.script, "PYTHONPATH", '"$DONEWHEN_HOOKS":')
    if "PYTHONPATH" in launch.reached:
        for name in ("python", "python3", "pytest", "coverage", "uv", "poetry"):
            launch.shim(name, 'export PYTHONPATH="$DONEWHEN_HOOKS${PYTHONPATH:+:$PYTHONPATH}"')


PYTEST = Runner(
    "pytest",
    "python",
    Tool(
        programs=("pytest", "py.test", "tox", "nox"),
        tests=("test_*.py", "*_test.py"),
        settings=(
            *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "*.dist-info/entry_points.txt"),
            *("sitecustomize.py", "sitecustomize/", "usercustomize.py", "usercustomize/"),
        ),
        sections={
            "pyproject.toml": ("tool.pytest", "tool.tox", "project.entry-points.pytest11"),
            "setup.cfg": ("tool:pytest",),
            "tox.ini": ("pytest", "tox", "testenv"),
        },
        modules=("pytest", "_pytest", "pluggy", "iniconfig"),
    ),
    hook_python,
    unbuilt=r"^ImportError while loading conftest",
    classname=lambda case: case.classname,
)
