from dataclasses import replace

import pytest

from erisk_runs import InputError
from erisk_runs.checks import check_runs
from erisk_runs.core.folds import Training
from erisk_runs.core.stage import Batch
from erisk_runs.core.stepping import fit
from erisk_runs.fitting.train import train
from erisk_runs.methods.uned.search import REQUIRED
from erisk_runs.runs_file import read_runs
from erisk_runs.runs_file.models import load_models, save_models
from tests.presets.support import TEST, TRAIN, moved_by_own_label, results_of, stage_of


def exemplars(model, **settings):
    dan = {"kind": "dan", "tokens": {"kind": "tokens", "model": model}}
    return {"kind": "exemplars", "encoder": dan, "steps": 5, **settings}


def exemplars_stage(model, **settings):
    return stage_of({"kind": "neighbours", "exemplars": exemplars(model, **settings)}).exemplars


@pytest.fixture(scope="module")
def trained(model):
    quick = {"tokens.model": model, "relabelled.steps": 10, "unrelabelled.steps": 10}
    runs = read_runs("uned", quick)
    return runs, train(runs, TRAIN)


def test_the_runs_differ_as_in_the_paper():
    table = [
        (run.name, run.scorer.index, run.scorer.exemplars.relabel, run.policy.size)
        for run in read_runs("uned").runs
    ]
    assert table == [
        ("R0", "annoy", True, 7),
        ("R1", "annoy", True, 0),
        ("R2", "annoy", True, 5),
        ("R3", "annoy", False, 0),
        ("R4", "hnsw", True, 7),
    ]


def test_every_stage_passes_the_common_checks(trained):
    assert check_runs(trained[0], TEST) == []


def test_the_runs_find_unseen_users_and_do_the_same_once_loaded(trained, tmp_path):
    results = results_of(trained[0])
    assert min(run["latency_f1"] for run in results) > 0.5  # alerting on all gives 0.33
    assert results_of(load_models(save_models(*trained, tmp_path))) == results


def test_training_reports_each_index_s_recall_and_the_ablation(trained):
    tables = trained[1].tables
    recalls = [rows[0]["recall"] for title, rows in tables.items() if "true neighbours" in title]
    assert len(recalls) == 3
    assert min(recalls) >= REQUIRED
    ablation = tables["relabelled: with and without each step, on held-out users"]
    assert len({(row["relabelling"], row["triplets"]) for row in ablation}) == 4


def test_the_bank_holds_titled_writings_of_which_some_lose_their_label(trained):
    relabelled, unrelabelled = (trained[0].stages[n].bank for n in ("relabelled", "unrelabelled"))
    labels = [user.label for user in TRAIN for writing in user.writings if writing.title]
    assert unrelabelled.positive.tolist() == labels
    assert 0 < relabelled.positive.sum() < sum(labels)
    assert not (relabelled.positive & ~unrelabelled.positive).any()


def test_an_explanation_lists_the_neighbours_behind_the_score(trained):
    stages = trained[0].stages
    batch = Batch([replace(TEST[0].writings[0], title="Insomnia is back", text="")])
    for name in ("tokens", "dan", "relabelled"):
        batch = replace(batch, inputs=[stages[name].step(batch)])
    reasons, [score] = stages["annoy"].explain(batch), stages["annoy"].step(batch).scores
    weights = [reason.weight for reason in reasons if "(positive)" in reason.text]
    assert len(reasons) == stages["annoy"].k
    assert score == pytest.approx(sum(weights) / len(weights), abs=1e-5)


def test_a_held_out_vote_never_saw_its_user_s_label(model):
    bank = exemplars(model, k=10, j=8)
    fixed = {"kind": "neighbours", "exemplars": bank, "index": "exact", "k": 10, "j": 7}
    own, others = moved_by_own_label(fixed)
    assert own == 0 < others


def test_a_rule_that_relabels_every_positive_away_is_an_error(model):
    with pytest.raises(InputError, match=r"k = 400 and j = 1 turns every one of the \d+ positive"):
        fit(exemplars_stage(model, k=400, j=1), Training(TRAIN))


def test_a_corpus_without_titles_is_told_the_setting_that_takes_it(model):
    users = [replace(u, writings=tuple(replace(w, title="") for w in u.writings)) for u in TRAIN]
    with pytest.raises(InputError, match="set titled = false"):
        fit(exemplars_stage(model), Training(users))
    stage = exemplars_stage(model, titled=False, relabel=False)
    assert len(fit(stage, Training(users)).vectors) == len(stage.bank.vectors)


def test_sparse_vectors_are_refused(model):
    with pytest.raises(InputError, match="needs an encoder that gives dense vectors"):
        fit(exemplars_stage(model, encoder={"kind": "tokens", "model": model}), Training(TRAIN))


@pytest.mark.parametrize("stage", ["relabelled", "annoy"])
def test_a_quorum_above_the_neighbours_is_refused(stage):
    with pytest.raises(InputError, match="'j' cannot be more than 'k'"):
        read_runs("uned", {f"{stage}.k": 5, f"{stage}.j": 6})
