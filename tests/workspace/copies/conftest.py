import pytest

from workspaces import Folder


@pytest.fixture
def project(tmp_path):
    return Folder(tmp_path)
