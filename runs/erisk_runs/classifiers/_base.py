"""The one interface of classifiers, their kinds, and the folder that stores one."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    SerializeAsAny,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from erisk_runs.errors import InputError, at, suggest
from erisk_runs.kinds import Kinds
from erisk_runs.networks.examples import Examples, Post, Targets, hold_out
from erisk_runs.stage import Bools, Floats, held_by
from erisk_runs.validation import beside_runs_file, validated

FORMAT = 1
RECORD = "classifier.json"
KINDS = Kinds("erisk_runs.classifiers")


class Classifier(BaseModel):
    """Its fields are its settings. A field of type `AnyClassifier`, or a list of them, has members.

    A kind implements `learn`, `predict`, `vectors`, `write` and `read`. It fits its own members,
    except those that came `fitted` from a folder; they are saved and loaded for it.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    _labels: tuple[str, ...] = ()
    _multi_label: bool = False

    @property
    def kind(self) -> str:
        return type(self).__module__.rpartition(".")[2].replace("_", "-")

    @property
    def labels(self) -> tuple[str, ...]:
        """The columns of `predict`."""
        return self._labels

    @property
    def multi_label(self) -> bool:
        return self._multi_label

    @property
    def fitted(self) -> bool:
        return bool(self._labels)

    @property
    def members(self) -> list[Classifier]:
        return held_by(self, Classifier)

    @property
    def tolerance(self) -> float:
        """How far a probability may move when posts are batched differently."""
        return max([1e-4, *(member.tolerance for member in self.members)])

    def fit(
        self, posts: Sequence[Post], targets: Targets, held_out: Bools | None = None, seed: int = 0
    ) -> None:
        """Learn afresh. Without `held_out`, a tenth of the posts decide when to stop."""
        held_out = hold_out(targets, seed) if held_out is None else held_out
        if held_out.all():
            raise InputError("there is no post to learn from")
        self._labels, self._multi_label = tuple(targets.labels), targets.multi_label
        self.learn(Examples(posts, targets, held_out, seed))

    def learn(self, examples: Examples) -> None:
        raise NotImplementedError

    def predict(self, posts: Sequence[Post]) -> Floats:
        """Probabilities, as posts x labels. A row sums to 1 unless `multi_label`."""
        raise NotImplementedError

    def vectors(self, posts: Sequence[Post]) -> Floats:
        """The layer before the head, a row for each post. Without one, the probabilities."""
        return self.predict(posts)

    def predict_with_vectors(self, posts: Sequence[Post]) -> tuple[Floats, Floats]:
        return self.predict(posts), self.vectors(posts)

    def write(self, folder: Path) -> None:
        """Write what `learn` learned, apart from the members."""

    def read(self, folder: Path) -> None:
        """Read back what `write` wrote. The labels and members are loaded already."""

    def save(self, folder: Path) -> None:
        """Fill a folder for `load_classifier`. The record comes last, and marks it as whole."""
        folder.mkdir(parents=True, exist_ok=True)
        for number, member in enumerate(self.members):
            member.save(folder / f"member-{number}")
        self.write(folder)
        record = {"format": FORMAT, "settings": self.model_dump(mode="json")}
        record |= {"labels": self.labels, "multi_label": self.multi_label}
        (folder / RECORD).write_bytes(json.dumps(record, indent=1).encode())

    def load(self, folder: Path) -> None:
        record = _record(folder)
        self._labels, self._multi_label = tuple(record["labels"]), record["multi_label"]
        for number, member in enumerate(self.members):
            member.load(folder / f"member-{number}")
        self.read(folder)

    @model_serializer(mode="wrap")
    def _as_table(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        settings = {name: value for name, value in dump(self).items() if value is not None}
        return {"kind": self.kind, **settings}


def build_classifier(spec: Any, folder: Path = Path()) -> Classifier:
    """From a kind, a table with a `kind`, or a stored classifier's path, relative to `folder`."""
    if isinstance(spec, Classifier):
        return spec
    if isinstance(spec, Path) or (isinstance(spec, str) and spec not in KINDS):
        if not (folder / spec).is_dir():
            raise InputError(f"'{spec}' is no folder or classifier; {suggest(str(spec), KINDS)}")
        return load_classifier(folder / spec)
    settings = dict(spec) if isinstance(spec, dict) else {"kind": spec}
    if (kind := str(settings.pop("kind", ""))) not in KINDS:
        raise InputError(f"'{kind}' is no kind of classifier; {suggest(kind, KINDS)}")
    model: type[Classifier] = KINDS.load(kind)
    with at(f"classifier '{kind}'"):
        return validated(model, settings, folder)


def load_classifier(folder: Path) -> Classifier:
    try:
        classifier = build_classifier(_record(folder)["settings"], folder)
        classifier.load(folder)
    except InputError:
        raise
    except Exception as error:  # each library has its own way to refuse a damaged file
        raise InputError(f"{folder}: this classifier is damaged: {error!r}") from error
    return classifier


def _record(folder: Path) -> dict[str, Any]:
    if not (folder / RECORD).is_file():
        raise InputError(f"{folder} holds no trained classifier: it lacks {RECORD}")
    record: dict[str, Any] = json.loads((folder / RECORD).read_bytes())
    if record["format"] > FORMAT:
        raise InputError(f"{folder}: a newer erisk-bot made this classifier; upgrade to read it")
    return record


AnyClassifier = Annotated[
    SerializeAsAny[Classifier],
    BeforeValidator(lambda spec, info: build_classifier(spec, beside_runs_file("", info))),
]
