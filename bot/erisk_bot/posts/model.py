"""A posts model: a classifier's folder, with how to read its posts and to choose their labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from erisk_bot.formats.files import as_path
from erisk_bot.posts.reading import Columns
from erisk_runs.classifiers import Classifier, build_classifier, load_classifier
from erisk_runs.classifiers.rule import Rule
from erisk_runs.support.errors import InputError, at
from erisk_runs.support.files import written
from erisk_runs.support.settings import read_toml

DESCRIPTION = "posts.json"


class _Description(BaseModel):
    columns: Columns
    rule: Rule


@dataclass(frozen=True)
class PostsModel:
    classifier: Classifier
    columns: Columns
    rule: Rule

    def save(self, folder: Path) -> None:
        """The folder appears whole, and only then does one of the same name go."""
        with written(folder) as new:
            self.classifier.save(new)
            description = _Description(columns=self.columns, rule=self.rule)
            (new / DESCRIPTION).write_bytes(description.model_dump_json(indent=1).encode())


def load_model(path: Path) -> PostsModel:
    """From what `train` wrote, or from the file of a classifier that needs no training."""
    if path.is_file():
        return _untrained(path)
    if not (path / DESCRIPTION).is_file():
        raise InputError(f"no model in {path}: run `erisk-bot posts train FILE`, or give --model")
    try:
        description = _Description.model_validate_json((path / DESCRIPTION).read_bytes())
    except ValidationError:
        raise InputError(f"{path / DESCRIPTION} is damaged; train the model again") from None
    return PostsModel(load_classifier(path), description.columns, description.rule)


def described(source: str | Path | Mapping[str, Any], settings: Mapping[str, Any]) -> Classifier:
    """A new classifier, from its kind, its table or a TOML file that holds that table."""
    if isinstance(source, Mapping):
        return build_classifier({**source, **settings})
    if as_path(source, "a classifier that is no kind or table").suffix.lower() != ".toml":
        return build_classifier({"kind": str(source), **settings})
    with at(source):
        return build_classifier({**read_toml(Path(source)), **settings}, Path(source).parent)


def sees_pictures(classifier: Classifier) -> bool:
    return classifier.kind == "clip-product" or any(map(sees_pictures, classifier.members))


def _untrained(path: Path) -> PostsModel:
    from erisk_runs.classifiers.nli import ZeroShot

    classifier = described(path, {}) if path.suffix.lower() == ".toml" else None
    if not isinstance(classifier, ZeroShot) or len(classifier.descriptions) < 2:
        raise InputError(
            f"{path}: a model is a folder from `posts train`, "
            "or a .toml file of the kind 'zero-shot' with two or more 'descriptions'"
        )
    classifier.start(multi_label=False)
    return PostsModel(classifier, Columns(), Rule((0.5,) * len(classifier.labels)))
