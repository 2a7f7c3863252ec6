from pathlib import Path

import pytest

from erisk_bot.report import write_report
from erisk_bot.report.destinations import save
from erisk_runs import InputError


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("campaign.db", "is a journal"),
        ("campaign.db-wal", "is a journal"),
        ("link.tex", "is a journal"),
        ("report.html", "is named for two"),
        ("folder", "is a folder"),
        ("notes.txt/tables.tex", "notes.txt is not a folder"),
    ],
)
def test_a_bad_destination_is_named_and_nothing_is_written(tmp_path, journal, name, cause):
    (tmp_path / "campaign.db").write_bytes(journal.read_bytes())
    (tmp_path / "link.tex").symlink_to(tmp_path / "campaign.db")
    (tmp_path / "notes.txt").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        save([(tmp_path / "report.html", b"page"), (tmp_path / name, b"tables")], None)
    assert not (tmp_path / "report.html").exists()
    assert (tmp_path / "campaign.db").read_bytes() == journal.read_bytes()


def test_another_campaigns_truth_is_refused_with_the_journals_name(journal, tmp_path):
    with pytest.raises(InputError, match=r"replay\.db: the truth has no label for 5 "):
        write_report([journal], {"a": 1}, html=tmp_path / "report.html")


def test_a_report_needs_a_journal(tmp_path):
    with pytest.raises(InputError, match="needs a journal"):
        write_report([], None, html=tmp_path / "report.html")
    with pytest.raises(InputError, match=r"no journal at .*lost\.db"):
        write_report([tmp_path / "lost.db"], None, html=tmp_path / "report.html")


def test_a_failed_report_leaves_the_earlier_one_whole(journal, tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        write(path, content[:10])
        if content.startswith(b"%"):  # LaTeX, which follows the page
            raise OSError(28, "No space left on device")

    (page := tmp_path / "report.html").write_text("<html>")
    write = Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(InputError, match=r"tables\.tex: No space left"):
        write_report([journal], None, html=page, latex=tmp_path / "tables.tex")
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(page, "<html>")]


def test_labels_in_words_are_not_written_over(tmp_path):
    (path := tmp_path / "truth.csv").write_text("nick,label\nann,depression\nbob,control\n")
    with pytest.raises(InputError, match="holds labels"):
        save([(path, b"tables")], None)
