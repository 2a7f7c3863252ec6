import os

import pytest

from tests.support import make_users, write_runs


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test meets the developer's `.env` or settings."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("ERISK_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def users():
    return make_users()


@pytest.fixture
def runs(tmp_path):
    return write_runs(tmp_path)


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "campaign.db"
