"""The tables as LaTeX, to be `\\input` into a paper."""

import re
from collections.abc import Iterator, Sequence

from erisk_bot.report.tables import Cell, Row, Table

_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # or a line break would read them
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        '"': r"{\ttfamily\char34}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\N{MINUS SIGN}": "$-$",
    }
)


def as_latex(tables: Sequence[Table]) -> str:
    preamble = r"% Written by erisk-bot. Needs \usepackage{booktabs,graphicx}."
    return "\n\n".join([preamble, *("\n".join(_lines(table)) for table in tables)]) + "\n"


def _lines(table: Table) -> Iterator[str]:
    names = ["run", "minus"] if table.paired else ["run"]
    yield r"\begin{table}[tbp]"
    yield r"\centering\small\setlength{\tabcolsep}{4pt}"
    yield rf"\caption{{{_escaped(table.caption)}}}"
    yield rf"\label{{tab:erisk-{table.name}}}"
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\begin{{tabular}}{{{'l' * len(names)}{'c' * len(table.columns)}}}"
    yield r"\toprule"
    if table.groups:
        yield from _groups(table, len(names))
    yield _line([*names, *(_escaped(column.heading) for column in table.columns)])
    yield r"\midrule"
    for row in table.rows:
        yield from _row(row)
    yield r"\bottomrule"
    yield r"\end{tabular}}"
    yield r"\end{table}"


def _groups(table: Table, used: int) -> Iterator[str]:
    titles = [rf"\multicolumn{{{width}}}{{c}}{{{title}}}" for title, width in table.groups]
    yield _line([""] * used + titles)
    for title, width in table.groups:
        if title:
            yield rf"\cmidrule(lr){{{used + 1}-{used + width}}}"
        used += width


def _row(row: Row) -> Iterator[str]:
    names = [_escaped(result.label) for result in (row.run, row.minus) if result]
    yield _line([*names, *map(_value, row.cells)])
    if any(cell.interval for cell in row.cells):
        spreads = [c.spread and rf"{{\scriptsize [{_escaped(c.spread)}]}}" for c in row.cells]
        yield _line([""] * len(names) + spreads) + "[2pt] % intervals"


def _value(cell: Cell) -> str:
    return rf"\textbf{{{_escaped(cell.text)}}}" if cell.mark else _escaped(cell.text)


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_ESCAPES)).replace("\N{EN DASH}", "--")
