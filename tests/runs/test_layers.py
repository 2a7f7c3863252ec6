import ast
from pathlib import Path

import erisk_runs

OUTSIDE = {"erisk_bot", "erisk_migrations", "sqlalchemy", "starlette", "typer"}


def test_deciding_knows_nothing_of_the_server_the_journal_or_the_command_line():
    imported = set()
    for file in Path(erisk_runs.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add((node.module or "").split(".")[0])
    assert "numpy" in imported
    assert not imported & OUTSIDE
