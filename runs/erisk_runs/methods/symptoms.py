"""How near a writing comes to each of a condition's symptoms."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from erisk_runs.core.output import Gives, Output
from erisk_runs.core.stage import Batch, Reason
from erisk_runs.methods.transformer.encoder import Transformer
from erisk_runs.support.arrays import Floats
from erisk_runs.support.errors import at
from erisk_runs.support.settings import beside_runs_file, read_toml, validated
from erisk_runs.support.store import key_of

LISTS = {p.stem: p for p in sorted(Path(__file__).parents[1].glob("presets/symptoms/*.toml"))}
SYMPTOMS_SHOWN = 3
NEAR = 0.25  # the least cosine that is worth showing


def _name_or_file(condition: str | Path, info: ValidationInfo) -> str | Path:
    if not condition or condition in LISTS:
        return condition
    if not (path := beside_runs_file(condition, info)).is_file():
        raise ValueError(f"'{condition}' is neither a file nor one of {', '.join(LISTS)}")
    return path.resolve()


Condition = Annotated[str | Path, AfterValidator(_name_or_file)]  # blank for none


def files_of(condition: Condition) -> list[Path]:
    return [LISTS.get(str(condition), Path(condition))] if condition else []


class SymptomList(BaseModel):
    model_config = ConfigDict(extra="forbid")

    description: str = ""
    symptoms: list[Annotated[str, Field(pattern=r"\w")]] = Field(min_length=1)

    @classmethod
    def read(cls, condition: Condition) -> SymptomList:
        with at(str(condition)):
            return validated(cls, read_toml(*files_of(condition)))

    def digest(self, condition: Condition) -> str:
        """Blank for one of our own lists."""
        return key_of(self.model_dump()).hex() if isinstance(condition, Path) else ""

    def nearest(self, cosines: Floats) -> list[Reason]:
        places = np.argsort(-cosines, kind="stable")[:SYMPTOMS_SHOWN]
        near = (place for place in places if cosines[place] >= NEAR)
        return [Reason("symptom", self.symptoms[n], float(cosines[n])) for n in near]


class Symptoms(Transformer):
    """Its vector is the cosine with each symptom, and its score the highest of those.

    Without a `condition` it loads no model and gives zeros, so a preset can leave one to be named.
    """

    gives = Gives.VECTORS | Gives.SCORES

    condition: Condition = ""
    _list: SymptomList
    _symptoms: Floats

    def model_post_init(self, _context: Any) -> None:
        if self.condition:
            self._list = SymptomList.read(self.condition)

    def sources(self) -> list[Path]:
        return files_of(self.condition)

    @property
    def loaded_sources(self) -> str:
        return self._list.digest(self.condition) if self.condition else ""

    def step(self, batch: Batch) -> Output:
        cosines: Floats = np.zeros((len(batch.writings), 1), np.float32)
        if self.condition:
            cosines = super().step(batch).vectors @ self._symptoms.T
        return Output(cosines.max(axis=1), cosines)

    def explain(self, batch: Batch) -> list[Reason]:
        if not self.condition:
            return []
        return self._list.nearest(self.step(self.as_read(batch)).vectors[0])

    def open(self) -> None:
        if self.condition:
            super().open()
            self._symptoms = self.vectors_of(self._list.symptoms)

    def save(self, folder: Path) -> None:
        if self.condition:
            super().save(folder)

    def load(self, folder: Path) -> None:
        if self.condition:
            super().load(folder)
            self._symptoms = self.vectors_of(self._list.symptoms)
