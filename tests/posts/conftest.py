import pytest

from erisk_bot import posts
from tests.posts.samples import QUICK, WORDS, marked, write_csv
from tests.tiny_models import tiny_sentence_transformer


@pytest.fixture(scope="session")
def marks_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marks")
    posts.train(write_csv(folder / "posts.csv", marked()), folder / "model", classifier=QUICK)
    return folder / "model"


@pytest.fixture(scope="session")
def topic_encoder(tmp_path_factory):
    """The settings with which a tiny transformer learns the topics."""
    model = str(tiny_sentence_transformer(tmp_path_factory.mktemp("encoder"), WORDS))
    schedule = {"epochs": 8, "batch": 16, "learning_rate": 0.01, "bfloat16": False}
    return {"kind": "fine-tuned", "model": model, **schedule}
