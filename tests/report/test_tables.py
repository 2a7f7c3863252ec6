import csv
import shutil
import subprocess

import pytest
from structlog.testing import capture_logs

from erisk_bot.journal.reader import JournalReader
from erisk_bot.report import write_report
from erisk_bot.report.campaigns import read_campaigns
from erisk_bot.report.results import RESAMPLES, results_of
from erisk_bot.report.tables import tables_of
from erisk_runs.evaluation.scoring import evaluate


def tables(journals, truth, offset=0):
    results = results_of(read_campaigns(journals, (1, 4), False), truth, offset)
    return {table.name: table for table in tables_of(results, offset)}


def column(table, metric):
    return [cell for row in table.rows for cell in row.cells if cell.column.metric == metric]


def pairs(table):
    return [(row.run.label, row.minus.label) for row in table.rows]


def rows(folder):
    with (folder / "report.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_csv_holds_what_evaluate_gives(report, journal, truth):
    with JournalReader.open(journal) as reader:
        runs = evaluate(reader.record((1, 4)), truth, resamples=RESAMPLES)["runs"]
    official = [row for row in rows(report) if row["table"] in {"decisions", "rankings"}]
    assert len(official) == 3 * (8 + 2 * 3)
    for row in official:
        run = next(run for run in runs if run["name"] == row["run"])
        value, spread = (
            (part["ranking"][row["rounds"]] if row["rounds"] else part)[row["metric"]]
            for part in (run, run["intervals"])
        )
        written = [float(row[name]) if row[name] else None for name in ("value", "low", "high")]
        assert written == [value, *(spread or [None, None])]


def test_the_best_of_each_column_is_marked(journal, truth):
    decisions = tables([journal], truth)["decisions"]
    shown = {m: [(c.text, c.mark) for c in column(decisions, m)] for m in ("precision", "latency")}
    assert shown["precision"] == [("0.750", ""), ("1.000", "best"), ("0.000", "")]
    assert shown["latency"] == [("1", "best"), ("4", ""), ("\N{EN DASH}", "")]


def test_alerts_are_counted_and_the_offset_shifts_delays(journal, truth):
    shifted = tables([journal], truth, offset=1)
    assert [cell.value for cell in shifted["alerts"].rows[0].cells] == [6, 4, 3, 1, 0, 2.5]
    assert [cell.value for cell in column(shifted["decisions"], "latency")] == [2, 5, None]


def test_differences_say_which_run_is_better(journal, truth):
    table = tables([journal], truth)["differences"]
    assert pairs(table) == [("early", "late"), ("early", "silent"), ("late", "silent")]
    recall, erde = column(table, "recall"), column(table, "erde50")
    assert [cell.value for cell in recall] == pytest.approx([2 / 3, 1, 1 / 3])
    assert (recall[1].interval, recall[1].mark, recall[2].mark) == ([1, 1], "better", "")
    assert (erde[1].value, erde[1].mark) == (pytest.approx(0.5 / 6 - 3 / 6), "better")


def test_journals_pair_by_user_whatever_their_order(tmp_path, make_journal, truth):
    alerts = {"R0": {"a": 1, "c": 2, "e": 1}}
    journals = [
        make_journal(tmp_path / "one.db", alerts),
        make_journal(tmp_path / "two.db", alerts, nicks="fedcba"),
        make_journal(tmp_path / "fewer.db", alerts, nicks="ace", rounds=2),
    ]
    made = tables([*journals, journals[0]], truth)
    assert pairs(made["differences"]) == [("one: R0", "two: R0")]
    assert all(cell.interval == [0, 0] for cell in made["differences"].rows[0].cells)
    assert [cell.value for cell in column(made["rankings"], "p10")][-2:] == [0.2, None]


def test_many_runs_are_set_against_the_leader_and_their_namesakes(tmp_path, make_journal, truth):
    alerts = {f"R{n}": {"a": n + 1} for n in range(4)}
    journals = [make_journal(tmp_path / folder / "replay.db", alerts) for folder in "xy"]
    table = tables(journals, truth)["differences"]
    assert len({row.run.label for row in table.rows}) == 4
    assert len(table.rows) == 7 + 3


def test_without_the_truth_only_alerts_are_tabled(journal):
    (table,) = tables([journal], None).values()
    assert [[cell.value for cell in row.cells] for row in table.rows] == [
        [6, 4, 1.5],
        [6, 1, 4],
        [6, 0, None],
    ]


def test_names_stay_text_in_csv(odd_report, odd_names):
    names = [row["run"] for row in rows(odd_report) if row["metric"] == "latency"]
    assert names == [*odd_names[:2], '\'=1+1;"x"?', odd_names[3]]


def test_latex_rows(report, odd_report):
    latex = (report / "report.tex").read_text()
    assert r"early & 0.750 & \textbf{1.000} & \textbf{0.857} & " in latex
    assert r"silent & 0.000 & 0.000 & 0.000 & 0.500 & 0.500 & -- & -- & 0.000 \\" in latex
    odd = (odd_report / "report.tex").read_text()
    assert r"\_a \$\textbackslash{}nothing\{\$ \& 5\% \#1 \textasciitilde{}" in odd
    assert r"\input" not in odd


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(report, odd_report, tmp_path):
    body = "".join((folder / "report.tex").read_text() for folder in (report, odd_report))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout


def test_users_who_were_never_met_are_told_of_in_the_log_and_every_caption(
    journal, truth, tmp_path
):
    warning = (
        "replay never met 2 users of the truth (y, z); the positive among them count as missed."
    )
    paths = {"html": tmp_path / "report.html", "latex": tmp_path / "tables.tex"}
    with capture_logs() as logged:
        write_report([journal], truth | {"y": 1, "z": 0}, **paths)
    assert [entry["event"] for entry in logged] == [warning]
    captions = [line for line in paths["latex"].read_text().splitlines() if "\\caption" in line]
    assert len(captions) == 4 and all(warning in caption for caption in captions)
    assert f"<li>{warning}</li>" in paths["html"].read_text(encoding="utf-8")
