import numpy as np
import pytest
from scipy.sparse import csr_matrix

from erisk_runs import Writing
from erisk_runs.checks import check_scorer
from erisk_runs.core.folds import Cohort, Training
from erisk_runs.core.output import Output
from erisk_runs.core.stage import Batch, Stage
from erisk_runs.core.stepping import fit
from erisk_runs.evaluation.thresholds import best_thresholds
from erisk_runs.methods.words import markers
from tests.presets.support import TEST, TRAIN, moved_by_own_label, stage_of


def tokens(model):
    return {"kind": "tokens", "model": model}


def meaning(model):
    return {"kind": "meaning", "encoder": {"kind": "dan", "tokens": tokens(model)}}


def fitted(table):
    stage = stage_of(table)
    fit(stage, Training(TRAIN))
    return stage


def batch_for(stage, *texts):
    writings = [Writing("a", 0, text=text) for text in texts]
    return Batch(writings, [stage.tokens.step(Batch(writings))])


def test_no_held_out_score_of_a_writing_saw_its_user_s_label(model):
    for table in {"kind": "words", "tokens": tokens(model)}, meaning(model):
        own, others = moved_by_own_label(table)
        assert own == 0 < others


def test_no_held_out_evidence_saw_its_user_s_label():
    def sleepless(writings):
        return [w.content.count("sleep") + w.content.count("awake") for w in writings]

    own, others = moved_by_own_label({"kind": "evidence", "scorers": [sleepless]})
    assert own == 0 < others


def test_meaning_over_a_dan_passes_the_common_checks(model):
    check_scorer("meaning", encoder=meaning(model)["encoder"])


def test_a_marker_shared_by_many_users_outweighs_the_habit_of_one():
    cohort = Cohort([20] * 200, np.arange(200) < 20)
    at_risk = cohort.positive[cohort.owner]
    shared, habit = at_risk & (cohort.position == 0), cohort.owner == 0
    counts = csr_matrix(np.c_[shared, habit, np.zeros(4000), np.ones((4000, 50))])
    assert counts[:, 0].sum() == counts[:, 1].sum()
    shared, habit, unused, common = markers(counts, cohort, np.arange(4000))[:4]
    assert shared > 2 * habit > 0
    assert abs(common) < 0.01
    assert unused == pytest.approx(0)


def test_a_description_raises_its_words(model):
    plain, described = (
        fitted({"kind": "words", "tokens": tokens(model), "description": words})
        for words in ("", "cello and guitar")
    )
    gain = np.subtract(
        *(stage.step(batch_for(stage, "cello", "soup")).scores for stage in (described, plain))
    )
    assert 0.5 > gain[0] > 0.1 > gain[1]


def test_an_explanation_shares_the_score_among_whole_words(model):
    words = fitted({"kind": "words", "tokens": tokens(model)})
    text = "Insomnia, zebras, soup and insomnia"  # the tiny model spells out "zebras"
    reasons = words.explain(batch_for(words, text))
    score, blank = words.step(batch_for(words, text, "")).scores
    assert {reason.text for reason in reasons} == {"insomnia", "zebras", "soup", "and"}
    assert reasons[0].text == "insomnia"
    assert sum(reason.weight for reason in reasons) == pytest.approx(score - blank, abs=1e-4)
    assert words.explain(batch_for(words, "")) == []


def test_evidence_grows_with_telling_writings_and_fades_without():
    evidence = fitted(
        {"kind": "evidence", "scorers": [lambda ws: [w.content.count("awake") for w in ws]]}
    )
    states, trail = [None], []
    for score in [2.0] * 3 + [0.0] * 20:
        output = evidence.step(Batch(TEST[0].writings[:1], [Output(np.array([score]))], states))
        states = output.states
        trail.append(output.scores[0])
    assert np.sign(np.diff(trail)).tolist() == [1] * 2 + [-1] * 20


def test_the_history_svm_needs_no_memory_of_earlier_rounds(model, tmp_path):
    table = {"kind": "history-svm", "tokens": tokens(model), "cost": 0.3}
    svm, history = fitted(table), TEST[0].writings[:5]
    resumed = type(svm)(**dict(svm))
    svm.save(tmp_path)
    resumed.load(tmp_path)

    def score(stage: Stage, length):
        last = history[length - 1 : length]
        inputs = [svm.tokens.step(Batch(last))]
        return stage.step(Batch(last, inputs, histories=[history[:length]])).scores[0]

    scores = [score(svm, length) for length in range(1, 6)]
    assert score(resumed, 5) == pytest.approx(scores[4]) != scores[3]


@pytest.mark.parametrize("goal", ["latency_f1", "f1", "f05"])
def test_a_threshold_lies_in_a_clean_gap(goal):
    signal = np.r_[np.linspace(0, 1, 180), np.linspace(2, 3, 20)]
    assert 1 < next(best_thresholds(signal, Cohort([1] * 200, signal > 1), [goal])).threshold < 2
