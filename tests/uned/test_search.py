import numpy as np
import pytest

from erisk_runs import InputError
from erisk_runs.methods.uned.search import REQUIRED, least_effort, new_index, recall
from erisk_runs.support.arrays import unit

KINDS = ["exact", "annoy", "hnsw"]
ITEMS, QUERIES = np.split(unit(np.random.default_rng(0).standard_normal((2305, 16))), [2005])
TRUE = np.sort(1 - QUERIES @ ITEMS.T, axis=1)


def built(kind, vectors=ITEMS, seed=0):
    index = new_index(kind, vectors)
    index.build(seed)
    return index


@pytest.mark.parametrize("k", [1, 19, 200])
def test_exact_search_agrees_with_sorting_every_distance(k):
    found = built("exact").search(QUERIES, k)
    np.testing.assert_allclose(found.distances, TRUE[:, :k], atol=1e-6)
    assert found.items[:, 0].tolist() == (QUERIES @ ITEMS.T).argmax(axis=1).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_every_index_gives_cosine_distance(kind):
    index = built(kind, np.array([[-1.0, 0], [0, 1], [1, 0], [0.6, 0.8]]))
    items, distances = index.search(np.array([[1.0, 0]]), 10, effort=8)
    assert items.tolist() == [[2, 3, 1, 0]]
    np.testing.assert_allclose(distances, [[0, 0.4, 1, 2]], atol=1e-6)


@pytest.mark.parametrize("kind", ["annoy", "hnsw"])
def test_the_chosen_effort_finds_enough_neighbours_of_other_queries(kind):
    index = built(kind)
    effort = least_effort(index, QUERIES[:150], 19)
    assert recall(index.search(QUERIES[150:], 19, effort).distances, TRUE[150:, :19]) >= REQUIRED
    assert effort < len(ITEMS) / 10


def test_recall_counts_a_duplicate_of_a_true_neighbour_as_found():
    assert recall(np.array([[0.1, 0.3, 0.3, 0.5]]), np.array([[0.1, 0.2, 0.3, 0.3]])) == 0.75


@pytest.mark.parametrize("kind", KINDS)
def test_an_index_repeats_in_any_batching_and_after_loading(kind, tmp_path):
    index, loaded = built(kind), new_index(kind, ITEMS)
    items = index.search(QUERIES, 10, 10).items
    index.save(tmp_path / "index")
    loaded.load(tmp_path / "index")
    assert np.array_equal(loaded.search(QUERIES, 10, 10).items, items)
    assert np.array_equal(built(kind).search(QUERIES[::-1], 10, 10).items, items[::-1])
    assert np.array_equal(index.search(QUERIES[:1], 10, 10).items, items[:1])


@pytest.mark.parametrize("kind", KINDS)
def test_the_least_effort_still_gives_k_different_items(kind):
    items = built(kind).search(QUERIES[:20], 150, effort=1).items
    assert {len(set(row)) for row in items.tolist()} == {150}


def test_an_annoy_that_misses_its_own_items_is_refused(tmp_path):
    built("annoy").save(tmp_path / "index")
    with pytest.raises(InputError, match="does not find its own items"):
        new_index("annoy", ITEMS[::-1]).load(tmp_path / "index")
