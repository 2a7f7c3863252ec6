"""From a table of settings to a model of them, or to a message about the first thing wrong."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from erisk_runs.errors import InputError, suggest

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Mapping[str, Any], folder: Path = Path()) -> Model:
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
