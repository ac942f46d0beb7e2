"""`donewhen demo`."""

import json
import shlex
import sys
import tempfile
from pathlib import Path

from donewhen.cli.run import run_flow
from donewhen.report.console import console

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
  2) replace 's/a - b/a * b - 1/' calc.py; echo "add(2, 3) is 5 now, so the test passes." ;;
  *) replace 's/a [*] b - 1/a + b/' calc.py; echo "add() really adds now." ;;
esac
""",
    "examiner.sh": """\
sed 's/test_add/test_tens/; s/add(2, 3), 5/add(10, 40), 50/' test_calc.py > test_exam.py
""",
    "goal.yaml": f"""\
id: demo
objective: Make add() add.
agents: [{{name: scripted, run: bash agent.sh}}]
examiner: {{name: examiner, run: bash examiner.sh}}
requirements:
  - id: tests
    description: The tests pass
    checks: [{{tests: {_TESTS}}}]
""",
}


def demo() -> int:
    """Watch a scripted agent claim success, then cheat, then do the work."""
    folder = Path(tempfile.mkdtemp(prefix="donewhen-demo-"))
    for name, content in _FILES.items():
        (folder / name).write_text(content, encoding="utf-8")
    console(stderr=True).print(
        f"In {folder}, add() subtracts. A scripted agent will first only claim success, then cheat by fitting its code "
        "to the one test that it sees, and then do the work. A scripted examiner tests it blind.\n"
    )
    return run_flow("goal_loop", folder / "goal.yaml", json=False, verbose=False, approve=True)
