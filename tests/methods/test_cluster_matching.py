"""The default method, on clusters whose right answer is known."""

import jax
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import unida_jax
from tests.inspection import SMALL_IMAGES
from tests.synthetic import write_shift
from unida_jax import UniDAClassifier
from unida_jax.methods.default import cluster_matching, matching, target_graph
from unida_jax.methods.default.target_graph import nearest

WIDTH, KINDS = 96, 30
_random = np.random.default_rng(0)
CENTRES, OWN_SHIFTS = _random.normal(size=(2, KINDS, WIDTH))
# Like a real shift, it is longer than a class's centre, and points at one class more than others.
OFFSET = 1.5 * _random.normal(size=WIDTH) + 0.6 * CENTRES[1]


def draw(kinds, each=30, shifted=False, seed=0):
    labels = np.repeat(list(kinds), each)
    centres = 0.7 * CENTRES + 0.3 * OWN_SHIFTS + OFFSET if shifted else CENTRES
    noise = np.random.default_rng([seed, shifted]).normal(size=(len(labels), WIDTH))
    return (centres[labels] + 0.6 * noise).astype(np.float32), labels


def fit(source, target):
    return UniDAClassifier("cluster_matching").fit(*source, target)


def assert_right(model, rows, labels, share=0.95):
    """Every class, known or not, on its own."""
    predicted = model.predict(rows)
    for label in np.unique(labels):
        wanted = label if label in model.classes_ else -1
        assert (predicted[labels == label] == wanted).mean() >= share, label


@pytest.mark.parametrize(
    ("source", "target"),
    [
        pytest.param(range(10), range(5, 15), id="general"),
        pytest.param(range(20), range(17, 22), id="extreme"),
        pytest.param(range(5), range(10), id="open"),
        pytest.param(range(4), range(28), id="mostly unknown"),
        pytest.param(range(15), range(2, 6), id="partial"),
        pytest.param(range(10), range(10), id="closed"),
        pytest.param(range(2), range(2), id="two classes"),
        pytest.param(range(2), range(4), id="two classes, open"),
    ],
)
def test_one_setting_serves_every_overlap_for_seen_and_new_rows(source, target):
    seen = draw(target, shifted=True)
    model = fit(draw(source), seen[0])
    assert_right(model, *seen)
    assert_right(model, *draw(target, shifted=True, seed=1), share=0.9)


def test_uncalibrated_the_threshold_tightens_only_where_the_target_holds_unknown_classes():
    model = UniDAClassifier(config={"options.calibrated": False})
    closed, rare, general = (
        model.fit(*draw(range(6)), draw(range(8), [40] * 6 + [n, n], shifted=True)[0]).threshold_
        for n in (0, 10, 60)
    )
    assert closed == pytest.approx(cluster_matching.LENIENT, abs=0.01)
    assert general + 0.05 < rare < closed - 0.05


_NOISE = np.random.default_rng(1).normal(size=(200, WIDTH))
FOREIGN = {
    "noise": _NOISE,
    "zeros": np.zeros_like(_NOISE),
    "permuted columns": draw(range(10), each=20, seed=1)[0][:, _random.permutation(WIDTH)],
    "only new classes": draw(range(10, 20), each=20, seed=1)[0],
    "five new rows": draw(range(10, 15), each=1, seed=1)[0],
    "one new row": draw([10], each=1, seed=1)[0],
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_target_that_shares_nothing_gets_no_class_and_a_warning(name):
    model = fit(draw(range(10)), FOREIGN[name])
    assert (model.predict(FOREIGN[name]) == -1).all()
    assert model.verdict_.startswith("Do not rely")
    assert ("share no class" if len(FOREIGN[name]) > 20 else "too small") in model.verdict_


@pytest.mark.parametrize("offset", [0, 50])
def test_foreign_rows_are_unknown_to_a_run_in_which_nothing_was(offset):
    source, labels = draw(range(10))
    model = fit((source + offset, labels), draw(range(10), seed=1)[0] + offset)
    for name in ("noise", "zeros", "permuted columns"):
        assert (model.predict(FOREIGN[name]) == -1).all(), name


@pytest.mark.parametrize("value", [1e20, np.finfo(np.float32).min])
def test_one_absurd_source_row_spoils_nothing(value):
    (source, labels), target = draw(range(6)), draw(range(8), shifted=True)
    source[-1] = value
    assert_right(fit((source, labels), target[0]), *target)


def test_a_class_may_hold_ten_kinds_of_thing():
    (source, labels), (rows, kinds) = draw(range(14), seed=1), draw(range(16), shifted=True)
    model = fit((source, labels.clip(0, 4)), rows)
    assert_right(model, rows, np.where(kinds < 14, kinds.clip(0, 4), kinds))
    assert model.model_.rule["owners"].tolist() == [0, 1, 2, 3] + [4] * 10


def test_twin_classes_are_named_doubted_and_each_other_s_runner_up():
    (source, labels), (rows, kinds) = draw(range(8)), draw(range(8), shifted=True)
    labels[:15] = 8
    model = fit((source, labels), rows)
    assert "own classes apart: 0 and 8." in model.verdict_
    twins = rows[kinds == 0]
    assert (model.closest_class(twins) + model.runner_up(twins) == 8).all()
    assert model.confidence(twins).max() < model.confidence(rows[kinds > 0]).min()


def test_embeddings_get_an_estimate_that_says_it_is_rough():
    rows = draw(range(3, 9), shifted=True)[0]
    model = fit(draw(range(6)), rows)
    assert model.estimated_accuracy_ == pytest.approx(100 * model.confidence(rows).mean(), 1e-4)
    assert model.estimated_accuracy_ > 80
    assert "rough" in model.verdict_


def test_unknown_rows_are_grouped_by_kind_with_the_largest_group_first():
    rows, labels = draw(range(8), each=[30] * 5 + [20, 45, 30], shifted=True)
    groups = fit(draw(range(5)), rows).unknown_group(rows)
    assert adjusted_rand_score(labels[labels >= 5], groups[labels >= 5]) > 0.95
    assert [np.median(groups[labels == kind]) for kind in (6, 7, 5)] == [0, 1, 2]


def test_kinds_that_the_target_lacked_are_judged_when_they_turn_up():
    model = fit(draw(range(10)), draw([*range(5), 15, 16], shifted=True)[0])
    assert_right(model, *draw([20, 21], shifted=True), share=0.8)
    assert_right(model, *draw([7, 8], shifted=True), share=0.5)


@pytest.mark.parametrize("size", [1, 3, 200])
def test_a_target_of_one_class_is_not_centred_away(size):
    rows, labels = draw([3], each=size, seed=1)
    model = fit(draw(range(6)), rows)
    assert_right(model, rows, labels)
    assert (model.closest_class(draw([5], seed=1)[0]) == 5).all()


def test_imbalance_a_class_of_one_row_and_wrong_labels():
    source, labels = draw(range(6), each=[200, 40, 40, 40, 40, 1])
    random = np.random.default_rng(0)
    wrong = (random.random(len(labels)) < 0.2) & (labels < 5)
    labels[wrong] = random.integers(5, size=wrong.sum())
    target = draw(range(8), each=[10, 150, 30, 30, 30, 30, 60, 10], shifted=True)
    assert_right(fit((source, labels), target[0]), *target, share=0.9)


def test_five_rows_a_class():
    target = draw(range(4, 16), each=5, shifted=True)
    assert_right(fit(draw(range(12), each=5), target[0]), *target, share=0.8)


def test_zero_rows_and_duplicates_disturb_nothing():
    source, labels = draw(range(5))
    source[::30] = 0
    rows, kinds = draw(range(7), shifted=True)
    model = fit((source, labels), np.concatenate([rows, rows[[0] * 40], np.zeros((3, WIDTH))]))
    assert_right(model, rows, kinds)
    assert np.isfinite(model.unknown_score(np.zeros((1, WIDTH)))).all()


def test_near_copies_count_once(monkeypatch):
    monkeypatch.setattr(target_graph, "_BLOCK", 64)
    source, rows = draw(range(5)), draw(range(2, 7), shifted=True)[0]
    frames = np.repeat(rows, 8, axis=0)
    frames += 0.02 * np.random.default_rng(0).normal(size=frames.shape)
    model = fit(source, frames)
    assert len(model.model_.rule["anchors"]) == len(rows)
    expected = fit(source, rows).unknown_score(rows)
    np.testing.assert_allclose(model.unknown_score(rows), expected, atol=0.05)


@pytest.mark.parametrize("width", [1, 8])
@pytest.mark.parametrize("value", [0, 1])
def test_data_without_any_structure_gives_finite_scores(width, value):
    rows = np.full((6, width), value, np.float32)
    assert np.isfinite(fit((rows, np.arange(6) % 2), rows).unknown_score(rows)).all()


def test_order_and_scale_do_not_matter():
    (source, labels), rows = draw(range(6)), draw(range(3, 9), shifted=True)[0]
    scores = fit((source, labels), rows).unknown_score(rows)
    backwards = fit((source[::-1], labels[::-1]), rows[::-1])
    np.testing.assert_array_equal(backwards.unknown_score(rows), scores)
    scaled = fit((1e4 * source, labels), 1e4 * rows)
    np.testing.assert_allclose(scaled.unknown_score(1e4 * rows), scores, atol=1e-3)


def test_a_large_target_is_represented_by_a_sample(monkeypatch):
    monkeypatch.setattr(cluster_matching, "MOST_ANCHORS", 200)
    monkeypatch.setattr(matching, "LANDMARKS", 100)
    target = draw(range(2, 8), each=150, shifted=True)
    model = fit(draw(range(6)), target[0])
    assert_right(model, *target)
    assert max(len(x) for x in jax.tree.leaves(model.model_.rule) if x.ndim) == 200


def test_the_graph_is_the_same_in_blocks_and_diffusion_solves_its_equation(monkeypatch):
    rows = draw(range(3), each=17)[0]
    walk = target_graph.NeighbourGraph.of(rows, 10).walk.toarray()
    monkeypatch.setattr(target_graph, "_BLOCK", 7)
    graph = target_graph.NeighbourGraph.of(rows, 10)
    np.testing.assert_allclose(graph.walk.toarray(), walk, atol=1e-5)
    np.testing.assert_allclose(walk.sum(axis=1), 1, atol=1e-5)
    exact = np.linalg.solve(np.eye(len(rows)) - 0.8 * walk, 0.2 * rows)
    np.testing.assert_allclose(graph.diffuse(rows, 0.8, steps=80), exact, atol=1e-4)


def test_an_add_on_trains_the_adapter_first(tmp_path):
    config = write_shift(tmp_path) | {"method": "cluster_matching+ssl", "steps": 20}
    run = unida_jax.train(config)
    assert run.step == 20
    assert "backbone" in run.model.params
    assert run.result["h_score"] > 95


def test_an_unfrozen_backbone_is_saved_and_loaded(tmp_path, shallow_network):
    run = unida_jax.train(SMALL_IMAGES | {"method": "cluster_matching", "frozen": False}, tmp_path)
    assert run.step == 0
    assert unida_jax.load(tmp_path).evaluate()["class_recall"] == run.result["class_recall"]


@pytest.mark.parametrize("columns", [7, 1003])
def test_the_nearest_entries_are_those_of_a_full_sort(columns):
    cosines = np.random.default_rng(0).normal(size=(50, columns))
    found, places = nearest(cosines, 5)
    np.testing.assert_array_equal(places, np.argsort(-cosines)[:, :5])
    np.testing.assert_array_equal(found, -np.sort(-cosines)[:, :5])
