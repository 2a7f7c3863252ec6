"""The kinds of classifier, and building one from its kind, its table or its folder."""

from pathlib import Path
from typing import Any

from erisk_runs.classifiers.base import Classifier, stored_record
from erisk_runs.support.errors import InputError, at, suggest
from erisk_runs.support.libraries import TORCH, TRANSFORMERS, Kind, require
from erisk_runs.support.settings import fields_holding, validated

KINDS = {
    "cnn": Kind("erisk_runs.classifiers.uc3m:Cnn", TORCH),
    "rnn": Kind("erisk_runs.classifiers.uc3m:Rnn", TORCH),
    "fine-tuned": Kind("erisk_runs.classifiers.pretrained:FineTuned", TRANSFORMERS),
    "nli": Kind("erisk_runs.classifiers.nli:Nli", TRANSFORMERS),
    "zero-shot": Kind("erisk_runs.classifiers.nli:ZeroShot", TRANSFORMERS),
    "clip-product": Kind("erisk_runs.classifiers.clip:ClipProduct", TRANSFORMERS),
    "linguistic": Kind("erisk_runs.classifiers.integration:Linguistic", TORCH),
    "knowledge-integration": Kind("erisk_runs.classifiers.integration:KnowledgeIntegration", TORCH),
    "stack": Kind("erisk_runs.classifiers.integration:Stack", TORCH),
    "ensemble": Kind("erisk_runs.classifiers.ensemble:Ensemble"),
}


def build_classifier(spec: Any, folder: Path = Path()) -> Classifier:
    """From a kind, a table with a `kind`, or a stored classifier's path, relative to `folder`."""
    if isinstance(spec, Classifier):
        return spec
    if isinstance(spec, Path) or (isinstance(spec, str) and spec not in KINDS):
        if not (folder / spec).is_dir():
            raise InputError(f"'{spec}' is no folder or classifier; {suggest(str(spec), KINDS)}")
        return load_classifier(folder / spec)
    settings = dict(spec) if isinstance(spec, dict) else {"kind": spec}
    if (kind := str(settings.pop("kind", ""))) not in KINDS:
        raise InputError(f"'{kind}' is no kind of classifier; {suggest(kind, KINDS)}")
    with at(f"classifier '{kind}'"):
        require(KINDS[kind].needs)
        model: type[Classifier] = KINDS[kind].load()
        for name in fields_holding(model, Classifier):
            if isinstance(members := settings.get(name), list):
                settings[name] = [build_classifier(member, folder) for member in members]
        return validated(model, settings, folder)


def load_classifier(folder: Path) -> Classifier:
    """What `Classifier.save` wrote into `folder`."""
    try:
        classifier = build_classifier(stored_record(folder)["settings"], folder)
        classifier.load(folder)
    except InputError:
        raise
    except Exception as error:  # each library has its own way to refuse a damaged file
        raise InputError(f"{folder}: this classifier is damaged: {error!r}") from error
    return classifier
