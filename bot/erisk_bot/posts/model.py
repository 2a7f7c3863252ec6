"""A posts model: a classifier's folder, with how to read its posts and to choose their labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from erisk_bot.posts.columns import Columns
from erisk_runs.classifiers import Classifier, build_classifier, load_classifier
from erisk_runs.classifiers.rule import Rule
from erisk_runs.support.errors import InputError, at
from erisk_runs.support.files import written
from erisk_runs.support.settings import read_toml

RECORD = "posts.json"


class _Record(BaseModel):
    columns: Columns
    rule: Rule


@dataclass(frozen=True)
class Model:
    classifier: Classifier
    columns: Columns
    rule: Rule

    def save(self, folder: Path) -> None:
        """The folder appears whole, and only then does one of the same name go."""
        with written(folder) as new:
            self.classifier.save(new)
            record = _Record(columns=self.columns, rule=self.rule)
            (new / RECORD).write_bytes(record.model_dump_json(indent=1).encode())


def load_model(path: Path) -> Model:
    """From what `train` wrote, or from the file of a classifier that needs no training."""
    if path.is_file():
        return _untrained(path)
    if not (path / RECORD).is_file():
        raise InputError(f"no model in {path}: run `erisk-bot posts train FILE`, or give --model")
    try:
        record = _Record.model_validate_json((path / RECORD).read_bytes())
    except ValidationError:
        raise InputError(f"{path / RECORD} is damaged; train the model again") from None
    return Model(load_classifier(path), record.columns, record.rule)


def described(source: str | Path | Mapping[str, Any], settings: Mapping[str, Any]) -> Classifier:
    """A new classifier, from its kind, its table or a TOML file that holds that table."""
    if isinstance(source, Mapping):
        return build_classifier({**source, **settings})
    if Path(source).suffix.lower() != ".toml":
        return build_classifier({"kind": str(source), **settings})
    with at(source):
        return build_classifier({**read_toml(Path(source)), **settings}, Path(source).parent)


def sees_pictures(classifier: Classifier) -> bool:
    return classifier.kind == "clip-product" or any(map(sees_pictures, classifier.members))


def _untrained(path: Path) -> Model:
    from erisk_runs.classifiers.nli import ZeroShot

    classifier = described(path, {}) if path.suffix.lower() == ".toml" else None
    if not isinstance(classifier, ZeroShot) or len(classifier.descriptions) < 2:
        raise InputError(
            f"{path}: a model is a folder from `posts train`, "
            "or a .toml file of the kind 'zero-shot' with two or more 'descriptions'"
        )
    classifier.start(multi_label=False)
    return Model(classifier, Columns(), Rule((0.5,) * len(classifier.labels)))
