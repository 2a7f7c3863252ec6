"""A new process, as far as a team's code can tell."""

import sys
from pathlib import Path


def restart(folder="."):
    """Forget every module that was imported from below the folder."""
    below = str(Path(folder).resolve())
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        places = spec and [spec.origin, *getattr(spec.submodule_search_locations, "_path", ())]
        if any(str(place).startswith(below) for place in places or ()):
            del sys.modules[name]
