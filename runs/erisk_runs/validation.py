"""From a file or table of settings to a model of them, or to a message about what is wrong."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo

from erisk_runs.errors import InputError, suggest

Model = TypeVar("Model", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(error.strerror) from None
    except ValueError as error:
        raise InputError(f"not a readable TOML file in UTF-8: {error}") from None


def validated[Model: BaseModel](
    model: type[Model], values: Mapping[str, Any], folder: Path = Path()
) -> Model:
    try:
        return model.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        # A misspelt key also leaves a required one missing; the misspelling is the cause.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            raise InputError(f"unknown key '{key}'; {suggest(key, model.model_fields)}") from None
        if problem["type"] == "missing":
            raise InputError(f"'{key}' is missing") from None
        if key == "run" and isinstance(problem["input"], dict):
            raise InputError("each run begins with [[run]], in double brackets") from None
        cause = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"'{key}': {cause}" if key else cause) from None


def beside_runs_file(path: Path | str, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""), path)


def _existing(path: Path, info: ValidationInfo) -> Path:
    if not (path := beside_runs_file(path, info)).exists():
        raise ValueError(f"there is no {path}")
    return path.resolve()


ExistingPath = Annotated[Path, AfterValidator(_existing)]
