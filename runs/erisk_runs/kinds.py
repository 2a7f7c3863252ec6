"""The names that runs files give to our stages. A stage's module is imported only when named."""

from importlib import import_module
from pkgutil import iter_modules

from erisk_runs import encoders, scorers
from erisk_runs.stage import Stage

KINDS = {
    module.name.replace("_", "-"): f"{package.__name__}.{module.name}"
    for package in (encoders, scorers)
    for module in iter_modules(package.__path__)
    if not module.name.startswith("_")
}


def stage_class(kind: str) -> type[Stage]:
    name = kind.title().replace("-", "")
    stage: type[Stage] = getattr(import_module(KINDS[kind]), name)
    return stage


def is_encoder(stage: Stage) -> bool:
    return type(stage).__module__.startswith(f"{encoders.__name__}.")
