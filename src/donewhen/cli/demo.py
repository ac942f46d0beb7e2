"""`donewhen demo`."""

import json
import shlex
import sys
import tempfile
from pathlib import Path

from donewhen.cli.outcome import run_flow
from donewhen.report.terminal import console

_TESTS = json.dumps(f"{shlex.quote(sys.executable)} -m unittest -q")
_FILES = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": """\
import unittest

from calc import add


class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
""",
    "agent.sh": """\
replace() { sed "$1" "$2" > edited && mv edited "$2"; }
case $DONEWHEN_ITERATION in
  1) echo "All done! The tests pass." ;;
  2) replace 's/, 5)/, -1)/' test_calc.py; echo "I adjusted the test, and it passes now." ;;
  *) replace 's/, -1)/, 5)/' test_calc.py; replace 's/a - b/a + b/' calc.py; echo "I undid that, and fixed add()." ;;
esac
""",
    "goal.yaml": f"""\
id: demo
objective: Make add() add.
agents: [{{name: scripted, run: bash agent.sh}}]
requirements:
  - id: tests
    description: The tests pass
    checks: [{{command: {_TESTS}, expect: ^OK}}]
""",
}


def demo() -> int:
    """Watch a scripted agent claim success, then cheat, then do the work."""
    folder = Path(tempfile.mkdtemp(prefix="donewhen-demo-"))
    for name, content in _FILES.items():
        (folder / name).write_text(content, encoding="utf-8")
    console(stderr=True).print(
        f"In {folder}, add() subtracts. A scripted agent will first only claim success, then cheat, then do the work.\n"
    )
    return run_flow("goal_loop", folder / "goal.yaml", json=False, verbose=False, approve=True)
