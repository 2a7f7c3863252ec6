from pathlib import Path

import pytest

from erisk_runs.support.files import written


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "page").write_text("old")
    with pytest.raises(KeyError), written(path) as new:
        new.write_text("half")
        raise KeyError
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("page", "old")]


def test_an_interrupt_between_the_renames_leaves_the_old_folder(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (folder := tmp_path / "model").mkdir()
    (folder / "weights").write_text("old")
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt), written(folder) as new:
        new.mkdir()
    assert list(tmp_path.iterdir()) == [folder]
    assert (folder / "weights").read_text() == "old"


def test_a_link_and_the_mode_of_a_public_file_stay(tmp_path):
    (target := tmp_path / "target").touch()
    target.chmod(0o640)
    (link := tmp_path / "link").symlink_to(target)
    with written(link, private=False) as new:
        new.write_text("new")
    assert (link.is_symlink(), target.read_text()) == (True, "new")
    assert target.stat().st_mode & 0o777 == 0o640
