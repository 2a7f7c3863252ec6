"""The tables as one CSV file, with a row for each number."""

import csv
from collections.abc import Sequence
from io import StringIO

from erisk_bot.report.table import Table
from erisk_bot.text import inert


def as_csv(tables: Sequence[Table]) -> str:
    text = StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # so a ';' in a name starts no cell
    writer.writerow(["table", "run", "minus", "metric", "rounds", "value", "low", "high"])
    for table in tables:
        for row in table.rows:
            names = inert(row.run.label), row.minus and inert(row.minus.label)
            for cell in row.cells:
                interval = cell.interval or (None, None)
                writer.writerow([table.name, *names, *cell.column.key, cell.value, *interval])
    return text.getvalue()
