import pytest
from agents.scripted_model import ScriptedModel

pytest.register_assert_rewrite("agents.actions", "agents.scenarios")


@pytest.fixture
def model():
    server = ScriptedModel()
    yield server
    server.close()
