"""Results on standard output."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from erisk_bot.formats.text import DECISIONS, RANKINGS, one_line


def as_json(result: Any) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def table(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Plain aligned columns, which survive a pipe, a log file and any terminal."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    headings = DECISIONS | RANKINGS
    columns = []
    for key in keys:
        cells = [headings.get(key, key), *(cell(row.get(key), key) for row in rows)]
        words = any(isinstance(row.get(key), str) for row in rows)
        width = max(map(len, cells))
        columns.append([text.ljust(width) if words else text.rjust(width) for text in cells])
    print(one_line(title))
    for line in zip(*columns, strict=True):
        print("  " + "  ".join(line).rstrip())
    print()


def facts(named: Mapping[str, Any]) -> None:
    width = max(map(len, named))
    for name, value in named.items():
        print(f"{name.replace('_', ' '):{width}}  {cell(value)}")


def metrics(result: Mapping[str, Any], json: bool) -> None:
    if json:
        return as_json(result)
    runs = result["runs"]
    table("Decisions", [{"run": run["name"]} | {k: run[k] for k in DECISIONS} for run in runs])
    rankings = [
        {"after rounds": int(rounds), "run": run["name"], **run["ranking"][rounds]}
        for rounds in runs[0]["ranking"]
        for run in runs
    ]
    return table("Rankings", rankings) if rankings else None


def cell(value: Any, key: str = "") -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{cell(name)} {cell(item, name)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(cell, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,g}" if key in {"latency", "median"} else f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else one_line(str(value))
