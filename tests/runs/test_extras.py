"""What a light install serves, and what it says of the rest."""

import re
import subprocess
import sys
import tomllib

import pytest

from erisk_bot import api
from erisk_bot.corpus import read_corpus
from erisk_bot.synthetic import synthetic_corpus
from erisk_runs import InputError
from erisk_runs.classifiers import build_classifier
from erisk_runs.runs_file import build_runs, read_runs
from erisk_runs.support.libraries import EXTRAS, library_versions
from tests.support import ROOT

HEAVY = [module for modules in EXTRAS.values() for module in modules]


@pytest.fixture
def light(monkeypatch):
    for module in HEAVY:
        monkeypatch.setitem(sys.modules, module, None)


@pytest.mark.parametrize(
    ("preset", "extra"),
    [
        ("strong", "neural"),
        ("uc3m", "neural"),
        ("zero-shot", "neural"),
        ("uned", "uned"),
        ("baselines", "ss3"),
    ],
)
def test_a_preset_names_its_extra_when_it_is_read(light, preset, extra):
    with pytest.raises(InputError, match=re.escape(f'pip install "erisk-bot[{extra}]"')):
        read_runs(preset)


def test_one_message_names_every_extra(light):
    nested = {"kind": "meaning", "encoder": "transformer"}
    with pytest.raises(InputError, match=re.escape("erisk-bot[neural,ss3]")):
        build_runs({"run": [{"name": "a", "scorer": "ss3"}, {"name": "b", "scorer": nested}]})
    with pytest.raises(InputError, match=re.escape("erisk-bot[neural]")):
        build_classifier("cnn")


def test_the_core_imports_no_extra():
    script = f"""
import sys
from erisk_runs.runs_file.kinds import STAGES
import erisk_bot.api, erisk_bot.posts, erisk_bot.report, erisk_runs.checks
for kind in STAGES.values():
    kind.needs or kind.load()
print(*sys.modules.keys() & {HEAVY})
"""
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


def test_the_extras_and_the_python_version_agree_everywhere():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for extra, modules in EXTRAS.items():
        names = {re.split(r"[>\[]", line)[0] for line in project["optional-dependencies"][extra]}
        assert names - {"erisk-bot"} == {module.replace("_", "-") for module in modules}
    version = (ROOT / ".python-version").read_text().strip()
    assert project["requires-python"] == f">={version}"
    assert f"ARG PYTHON={version}\n" in (ROOT / "docker/Dockerfile").read_text()


def test_the_libraries_recorded_are_those_that_were_imported(tmp_path, monkeypatch):
    for name in ("used", "unused"):
        (about := tmp_path / f"{name}_gpu-1.2.dist-info").mkdir()
        (about / "METADATA").write_text(f"Name: {name}-gpu\nVersion: 1.2\n")
        (about / "RECORD").write_text(f"{name}.py,,\n")
        (tmp_path / f"{name}.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    __import__("used")
    found = library_versions()
    assert (found["used-gpu"], "unused-gpu" in found, "numpy" in found) == ("1.2", False, True)


def test_parquet_names_its_extra_and_csv_needs_none(light, tmp_path):
    (tmp_path / "rows.parquet").touch()
    with pytest.raises(InputError, match=re.escape("erisk-bot[parquet]")):
        read_corpus([tmp_path / "rows.parquet"])
    runs = {
        "run": [
            {
                "name": "r",
                "scorer": lambda writings: [0] * len(writings),
                "policy": {"kind": "threshold", "threshold": 1},
            }
        ]
    }
    api.replay(synthetic_corpus("test")[:4], runs, journal=tmp_path / "j.db")
    api.export(tmp_path / "answers.csv", tmp_path / "j.db")
    with pytest.raises(InputError, match=re.escape("erisk-bot[parquet]")):
        api.export(tmp_path / "answers.parquet", tmp_path / "j.db")
    assert [file.name for file in tmp_path.glob("answers.*")] == ["answers.csv"]
