import numpy as np
import pytest

from erisk_runs import InputError
from erisk_runs.classifiers import Post, Targets, build_classifier, load_classifier
from erisk_runs.classifiers.ensemble import pool
from erisk_runs.classifiers.style import FEATURES, style_of
from tests.posts.samples import QUICK, TOPICS, topical

HEAD = {"epochs": 20, "learning_rate": 0.01}


def examples(count, seed):
    """Posts, their topics and whether they are loud. Our encoder is never taught the second."""
    texts, topics = topical(count, seed)
    loud = np.arange(count) % 2
    posts = [Post(text + "!" * mark) for text, mark in zip(texts, loud, strict=True)]
    return posts, np.array([list(TOPICS).index(topic) for topic in topics]), loud


@pytest.fixture(scope="module")
def parts(topic_encoder, tmp_path_factory):
    posts, topics, loud = examples(120, 0)
    folders = []
    for settings, labels, columns in [(topic_encoder, TOPICS, topics), (QUICK, "-!", loud)]:
        part = build_classifier(settings)
        part.fit(posts, Targets.hard(list(labels), columns))
        part.save(folder := tmp_path_factory.mktemp("part"))
        folders.append(folder)
    return folders


def check_stored(classifier, posts, folder):
    classifier.save(folder)
    loaded, posts = load_classifier(folder), [*posts[:5], Post("")]
    assert loaded.predict(posts) == pytest.approx(classifier.predict(posts), abs=1e-6)
    assert loaded.predict(posts[:1]) == pytest.approx(loaded.predict(posts)[:1], abs=1e-4)
    assert loaded.predict([]).shape == (0, len(classifier.labels))


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "knowledge-integration"},
        {"kind": "stack"},
        {"kind": "stack", "reads": "probabilities"},
    ],
)
def test_a_head_learns_what_no_part_knows_alone(parts, settings, tmp_path):
    (posts, topics, loud), (new, new_topics, new_loud) = examples(240, 1), examples(30, 2)
    joined = build_classifier(settings | HEAD | {"parts": parts})
    before = [part.predict(new) for part in joined.parts]
    joined.fit(posts, Targets.hard(list("abcdef"), 2 * topics + loud))
    assert np.mean(joined.predict(new).argmax(axis=1) == 2 * new_topics + new_loud) > 0.9
    assert all((p.predict(new) == b).all() for p, b in zip(joined.parts, before, strict=True))
    check_stored(joined, new, tmp_path)


@pytest.mark.parametrize(
    "settings", [{"kind": "ensemble"}, {"kind": "knowledge-integration"} | HEAD]
)
def test_untrained_parts_are_trained_first(topic_encoder, settings, tmp_path):
    (posts, topics, _), (new, new_topics, _) = examples(120, 1), examples(30, 2)
    joined = build_classifier(settings | {"parts": [topic_encoder, QUICK]})
    joined.fit(posts, Targets.hard(list(TOPICS), topics))
    assert np.mean(joined.predict(new).argmax(axis=1) == new_topics) > 0.9
    check_stored(joined, new, tmp_path)


def test_parts_that_do_not_fit_are_refused(parts):
    posts, topics, _ = examples(12, 0)
    targets = Targets.hard(list(TOPICS), topics)
    with pytest.raises(InputError, match=r"part 2 .* another task"):
        build_classifier({"kind": "ensemble", "parts": parts}).fit(posts, targets)
    with pytest.raises(InputError, match="trained already"):
        build_classifier({"kind": "stack", "parts": ["linguistic"]}).fit(posts, targets)


def test_the_three_ways_to_pool_can_each_choose_another_label():
    rows = [[0.45, 0.4, 0.15], [0.45, 0.4, 0.15], [0.45, 0.4, 0.15], [0, 0.4, 0.6]]
    answers = [Targets("abc", np.array([row])) for row in rows]
    pooled = np.vstack([pool(answers, by) for by in ("mode", "mean", "highest")])
    assert pooled.argmax(axis=1).tolist() == [0, 1, 2]
    assert pooled.sum(axis=1) == pytest.approx(1)


def test_pooling_several_labels_at_once():
    answers = [Targets("ab", np.array([row]), True) for row in ([0.6, 0.4], [0.6, 0.4], [0, 1])]
    assert (pool(answers, "mode") > 0.5).tolist() == [[True, False]]
    assert pool(answers, "highest").tolist() == [[0.6, 1]]


def test_linguistic_features_count_marks_and_words_in_two_languages():
    text = "@ana WHY don't you come?? ¿Quizás mañana? #tea 🙂"
    counts = dict(zip(FEATURES, np.expm1(style_of(text)).round(), strict=True))
    expected = {"mentions": 1, "questions": 4, "negation": 1, "hedges": 1, "future": 1}
    expected |= {"hashtags": 1, "emoji": 1, "shouted words": 1, "links": 0}
    assert {name: counts[name] for name in expected} == expected
    assert not style_of("").any()
