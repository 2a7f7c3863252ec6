"""A team's entry: which runs it plays against which server. A journal belongs to one entry."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from erisk_bot.conventions import MODELS
from erisk_bot.journal.masking import masked, token_digest, unmasked
from erisk_bot.journal.reader import JournalReader
from erisk_bot.settings import Settings, known_token
from erisk_runs import InputError
from erisk_runs.core.engine import Engine
from erisk_runs.core.runs import Runs, relative
from erisk_runs.presets import PRESETS
from erisk_runs.runs_file import read_runs
from erisk_runs.runs_file.models import load_models
from erisk_runs.support.errors import some
from erisk_runs.support.libraries import library_versions

type RunsSource = Runs | Path | str | Mapping[str, Any] | None


@dataclass
class Entry:
    runs: Runs
    file: Path | str | None = None  # the runs file or preset, when they were read from one
    overrides: Mapping[str, Any] = field(default_factory=dict)  # of that file's settings
    fingerprints: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        # Taken now, since the files may be edited while the code that was loaded plays on.
        self.fingerprints = {"erisk-bot": metadata.version("erisk-bot"), **self.runs.fingerprints()}

    @classmethod
    def load(
        cls,
        runs: RunsSource = None,
        models: Path | None = None,
        overrides: Mapping[str, Any] = {},
        version: str | None = None,
        *,
        accept_changes: bool = False,
    ) -> Entry:
        """The runs named, which must need no training, or else the newest models."""
        file = runs if isinstance(runs, Path | str) else None
        entry = cls(runs_of(runs, models, overrides, version), file, overrides if file else {})
        if not accept_changes:
            entry.runs.require_unedited()
        if untrained := entry.runs.untrained:
            raise InputError(
                f"{entry.file or 'the runs'}: {some(untrained)} must be trained first, to learn or "
                "to choose open settings. Use `erisk-bot train CORPUS --runs ...`, then leave "
                "--runs out here"
            )
        return entry

    @classmethod
    def resume(
        cls,
        journal: JournalReader,
        runs: RunsSource = None,
        models: Path | None = None,
        overrides: Mapping[str, Any] = {},
        settings: Settings | None = None,
    ) -> Entry:
        """The runs named, or else those that the journal began with, whatever was trained since.

        The journal's own file is read with the overrides that it recorded. Whether code has changed
        is for the caller to judge, by what the journal recorded.
        """
        recorded, folder = journal.entry, journal.path.resolve().parent
        if runs is None and (file := recorded["file"]):
            runs = file if file in PRESETS else folder / file
        if isinstance(runs, Path | str) and _spelt(runs, folder) == recorded["file"]:
            overrides = {**unmasked(recorded["overrides"], known_token(settings)), **overrides}
        if runs is not None or overrides:
            version = recorded["models"] and Path(recorded["models"]).name
            return cls.load(runs, None, overrides, version, accept_changes=True)
        if not recorded["models"]:
            raise InputError(f"{journal.path} began with runs built in Python; pass them again")
        began = folder / recorded["models"]
        for version in (began, (models or MODELS) / began.name, models or MODELS):
            if version.is_dir() and version.name == began.name:
                return cls.load(models=version, accept_changes=True)
        raise InputError(
            f"{journal.path} began with the models {began.resolve()}, which are gone. Put them "
            "back, or go on with others by giving both --models and --accept-changes"
        )

    def facts(self, journal: Path, settings: Settings | None = None) -> dict[str, Any]:
        """What a journal records of the entry. Paths are relative to it, so both can move."""
        folder, token = journal.resolve().parent, known_token(settings)
        return {
            "runs": [run.name for run in self.runs.runs],
            "models": self.runs.models and relative(self.runs.models, folder),
            "file": self.file and _spelt(self.file, folder),
            "overrides": masked(dict(self.overrides), token),
            "description": masked(self.runs.describe(folder), token),
            "fingerprints": self.fingerprints,
            "code": self.runs.code,  # with what it imports from elsewhere
            "libraries": library_versions(),
            "server": settings and _server(settings, secrets.token_hex(16)),
        }

    def changes(self, recorded: dict[str, Any]) -> list[str]:
        """What differs from the entry that a journal recorded."""
        now, then = self.fingerprints, recorded["fingerprints"]
        edited = self.runs.edited_since(recorded.get("code", {}))
        return [key for key in now | then if now.get(key) != then.get(key) or key in edited]

    def engine(self, journal: JournalReader) -> Engine:
        """An engine that stands where the journal ends."""
        last = journal.last_round()
        if last is None:
            return Engine(self.runs)
        skipped = {(event["round"], event["nick"]) for event in journal.events("skip")}
        # The latest round may hold only skipped writings, so look further back if need be.
        recent = (w for since in (last, last - 20, None) for w in journal.writings(since))
        good = next((w for w in recent if (w.number, w.nick) not in skipped), None)
        _, answers = next(journal.answers(since=last))
        return Engine(self.runs, answers, journal.states(), journal.writings, good, journal.kept)


def runs_of(
    runs: RunsSource,
    models: Path | None = None,
    overrides: Mapping[str, Any] = {},
    version: str | None = None,
) -> Runs:
    """The runs named, or else the newest models."""
    if runs is not None and not isinstance(runs, Runs):
        return read_runs(runs, overrides, version)
    if overrides:
        raise InputError("--set goes with --runs; to change trained models, train them again")
    return runs or load_models(models or MODELS)


def _spelt(file: Path | str, folder: Path) -> str:
    """A preset goes by its name, since another machine installs it elsewhere."""
    return str(file) if str(file) in PRESETS else relative(Path(file), folder)


def server_changes(recorded: dict[str, Any], settings: Settings) -> list[str]:
    """The settings that lead to another server than the recorded one."""
    now = _server(settings, recorded["salt"])
    return [f"ERISK_{name.upper()}" for name in now if now[name] != recorded[name]]


def _server(settings: Settings, salt: str) -> dict[str, str]:
    digest = token_digest(settings.token.get_secret_value(), salt)
    return {"url": settings.url, "feed": settings.feed, "token": digest, "salt": salt}
