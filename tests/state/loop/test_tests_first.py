"""When a task may end with failing tests."""

import pytest

from donewhen.state.loop import tests_first
from support import FIX, PYTEST

RED = "printf 'import shop\\ndef test_tax():\\n    assert shop.tax(5) == 1\\n' > tests/test_tax.py"


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        (RED, None),
        (f"{RED}; echo '# tax' >> shop.py", "more than tests has changed: shop.py"),
        (
            f"{RED}; echo 'shop.label = None' >> tests/test_tax.py; mv tests/test_tax.py tests/test_a.py",
            "older tests fail",
        ),
        ("printf 'def test_nothing():\\n    assert 1\\n' > tests/test_tax.py", "no new test fails"),
    ],
)
def test_it_must_add_failing_tests_and_do_nothing_else(shop, script, fault):
    shop.sh(FIX)
    with shop.goal(PYTEST).commit().approved() as goal:
        found = tests_first.fault(goal.after(script), goal.baseline)
    assert found.startswith(fault) if fault else found is None
