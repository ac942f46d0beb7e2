"""The runners that need no reporter flag."""

from donewhen.goal.runners import cargo, go, jest, mocha, node, pytest, unittest, vitest

ALL = (
    pytest.PYTEST,
    unittest.UNITTEST,
    vitest.VITEST,
    jest.JEST,
    mocha.MOCHA,
    node.NODE,
    go.GO,
    cargo.CARGO,
)
