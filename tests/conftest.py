import os
import tempfile

import pytest
from hypothesis import settings

# Before Prefect is imported: the tests must never see the user's own profile or server.
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
os.environ.pop("PYTEST_ADDOPTS", None)  # it is for this run, and not for the projects that the tests make
HOME = tempfile.TemporaryDirectory(prefix="donewhen-tests-")
os.environ |= {"PREFECT_HOME": HOME.name, "DO_NOT_TRACK": "1", "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}

pytest.register_assert_rewrite("support")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

from support import SHOP, STOCK_SERVER, Project, prefect_server  # noqa: E402


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    # Its background services keep a core busy, and only the deployed tests, which have their own server, need them.
    with prefect_server(tmp_path_factory.mktemp("server"), command=(*STOCK_SERVER, "--no-services")) as url:
        yield url
        from donewhen.state.prefect.embedded import flush

        flush()


@pytest.fixture
def plain(tmp_path, request):
    """An empty folder that is no git repository. It has a server only in a test that is marked `served`."""
    return Project(tmp_path, request.getfixturevalue("server") if request.node.get_closest_marker("served") else None)


@pytest.fixture
def repo(plain):
    """A git repository with a README."""
    return plain.write({"README.md": "A project.\n"}).commit()


@pytest.fixture
def shop(plain):
    """A git repository whose test_total fails."""
    return plain.write(SHOP).commit()
