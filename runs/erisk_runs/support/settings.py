"""From a file or table of settings to a model of them, or to a message about what is wrong."""

import re
import tomllib
import unicodedata
from collections.abc import Container, Mapping
from itertools import count
from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, Field, ValidationError, ValidationInfo

from erisk_runs.support.errors import InputError, suggest


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        found = error.doc[error.pos : error.pos + 1]  # web pages and editors put in look-alikes
        odd = "" if found.isascii() else f"; it has a {unicodedata.name(found, 'mark').lower()}"
        raise InputError(f"not a readable TOML file: {error}{odd}") from None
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


def optional(default: Any, **limits: Any) -> Any:
    """A setting that is neither stored nor fingerprinted at its default.

    So a kind can gain it, and journals that were begun without it still resume.
    """
    return Field(default, exclude_if=lambda value: value == default, **limits)


def fields_holding(model: type[BaseModel], part: type) -> list[str]:
    """The settings that take parts of this type, alone or in a list."""

    def holds(annotation: Any) -> bool:
        if arguments := get_args(annotation):
            return any(map(holds, arguments))
        return isinstance(annotation, type) and issubclass(annotation, part)

    return [name for name, field in model.model_fields.items() if holds(field.annotation)]


def held_by[Part](settings: BaseModel, kind: type[Part]) -> list[Part]:
    """The parts of this type that its fields hold, alone or in lists."""
    values = (value if isinstance(value, list) else [value] for _, value in settings)
    return [item for items in values for item in items if isinstance(item, kind)]


def kind_of(settings: BaseModel) -> str:
    """`ZeroShot` is of the kind `zero-shot`."""
    return re.sub(r"(?<!^)(?=[A-Z])", "-", type(settings).__name__).lower()


def beside_runs_file(path: Path | str, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ""), path)


def _existing(path: Path, info: ValidationInfo) -> Path:
    if not (path := beside_runs_file(path, info)).exists():
        raise ValueError(f"there is no {path}")
    return path.resolve()


ExistingPath = Annotated[Path, AfterValidator(_existing)]


def free_name(name: str, taken: Container[str]) -> str:
    """The name itself, or else with the first number that makes it new."""
    return next(n for n in (f"{name}-{k}" if k > 1 else name for k in count(1)) if n not in taken)
