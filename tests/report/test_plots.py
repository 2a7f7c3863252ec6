import numpy as np
import pytest
from lxml import etree
from matplotlib.figure import Figure

from erisk_bot.journal.writer import Journal
from erisk_bot.report.campaigns import read_campaigns
from erisk_bot.report.plots import plots_of
from erisk_bot.report.results import results_of
from erisk_runs import Writing
from erisk_runs.core.engine import Answers, Outcome


def plots(journal, truth):
    campaigns = read_campaigns([journal], (1,), False)
    return {plot.name: plot for plot in plots_of(campaigns, results_of(campaigns, truth, 0))}


def lines(plot):
    """Each panel's lines, as heights by delay or round."""
    plot.draw(figure := Figure())
    return [[dict(line.get_xydata().tolist()) for line in axes.lines] for axes in figure.axes]


def test_alerts_and_precision_by_delay(journal, truth):
    drawn = plots(journal, truth)
    true, false = lines(drawn["alerts"])
    assert (true[0], false[0]) == ({1: 2, 2: 2, 3: 3, 4: 3}, {1: 0, 2: 1, 3: 1, 4: 1})
    precision, _ = lines(drawn["precision"])
    assert precision[0] == pytest.approx({1: 1, 2: 2 / 3, 3: 0.75, 4: 0.75})
    assert precision[1] == pytest.approx({1: np.nan, 4: 1}, nan_ok=True)


def test_trajectories_follow_each_groups_median(journal, truth):
    positive, controls = lines(plots(journal, truth)["scores"])[0]
    assert (set(positive.values()), set(controls.values())) == ({1}, {0})
    alerted, _ = lines(plots(journal, None)["scores"])[0]
    assert alerted == {1: 0.5, 2: 1, 3: 1, 4: 1}


def test_a_restart_is_not_a_slow_round(tmp_path, make_journal, monkeypatch):
    path = make_journal(tmp_path / "campaign.db", {"R0": {}})
    with Journal.for_campaign(path) as journal, monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: 1_800_000_015)
        journal.note("start", 1)
    _, (whole,) = lines(plots(path, None)["timing"])
    assert whole == pytest.approx({0: 10, 1: np.nan, 2: 10, 3: np.nan}, nan_ok=True)


def test_latecomers_huge_scores_and_no_positive_user(tmp_path, make_journal):
    path = make_journal(tmp_path / "campaign.db", {"R0": {}}, nicks="b", rounds=1)
    answers = Answers(["b", "a"], np.array([[False, True]]), np.array([[-1.7e308, 1.7e308]]))
    with Journal.for_campaign(path) as journal:
        journal.commit_round(1, Outcome([Writing("a", 1)], answers, {}), 0)
    assert all(plot.render("svg") for plot in plots(path, {"a": 0, "b": 0}).values())


def test_names_stay_text(odd_report, odd_names):
    svg = etree.fromstring(plots(odd_report / "odd.db", None)["alerts"].render("svg"))
    assert {name.replace("\x07", "?") for name in odd_names} <= set(svg.itertext())


def test_each_plot_is_saved_as_pdf(report):
    saved = {path.stem: path.read_bytes() for path in (report / "plots").iterdir()}
    assert saved.keys() == {"alerts", "precision", "scores", "timing"}
    assert all(pdf.startswith(b"%PDF") and b"/Type3" not in pdf for pdf in saved.values())
