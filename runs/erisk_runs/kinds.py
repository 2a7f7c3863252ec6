"""Kinds by name. Each public module of a package is one, and is imported only when named."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any


class Kinds(dict[str, str]):
    """The module of each kind. `zero-shot` is the class `ZeroShot` in the module `zero_shot`."""

    def __init__(self, *packages: str) -> None:
        for package in packages:
            for module in iter_modules(import_module(package).__path__):
                if not module.name.startswith("_"):
                    self[module.name.replace("_", "-")] = f"{package}.{module.name}"

    def load(self, kind: str) -> Any:
        return getattr(import_module(self[kind]), kind.title().replace("-", ""))
