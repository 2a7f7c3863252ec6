import pytest

from tests.classifiers.support import WORDS, tiny_nli
from tests.tiny_models import tiny_sentence_transformer


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ERISK_CACHE", raising=False)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return str(tiny_sentence_transformer(tmp_path_factory.mktemp("encoder"), WORDS))


@pytest.fixture(scope="session")
def nli(tmp_path_factory, encoder):
    return str(tiny_nli(tmp_path_factory.mktemp("nli"), encoder))
