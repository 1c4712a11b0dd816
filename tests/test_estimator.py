import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.synthetic import COMMON, make_shift
from unida_jax import UniDAClassifier, UserError

SOURCE, LABELS, TARGET, TRUTH = make_shift()
EXPECTED = np.where(np.isin(TRUTH, COMMON), TRUTH, "unknown")


def test_string_labels():
    model = UniDAClassifier().fit(SOURCE, LABELS, TARGET)
    assert (model.predict(TARGET) == EXPECTED).mean() == model.score(TARGET, TRUTH) > 0.95
    assert model.classes_.tolist() == list("abcdef")
    assert set(model.closest_class(TARGET)) <= set(LABELS)
    assert (
        (model.unknown_score(TARGET) > model.threshold_) == (EXPECTED == "unknown")
    ).mean() > 0.95
    groups = model.unknown_group(TARGET)
    assert np.median(groups[TRUTH == "a"]) == -1
    assert len({np.median(groups[name == TRUTH]) for name in "axy"}) == 3


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, float, object])
def test_numeric_labels_keep_their_values(dtype):
    numbers = dict(zip("abcdef", [100, 2, 30, 0, 11, 7], strict=True))
    labels = np.array([numbers[label] for label in LABELS], dtype)
    predicted = UniDAClassifier().fit(SOURCE, labels, TARGET).predict(TARGET)
    assert (predicted == [numbers.get(label, -1) for label in TRUTH]).mean() > 0.95


@pytest.mark.parametrize("settings", [{}, {"method": "ovanet+ssl", "config": {"steps": 30}}])
def test_clone_and_pickle(settings):
    model = UniDAClassifier(**settings).fit(SOURCE, LABELS, TARGET)
    fresh = clone(model)
    with pytest.raises(NotFittedError):
        fresh.predict(TARGET)
    for other in (pickle.loads(pickle.dumps(model)), fresh.fit(SOURCE, LABELS, TARGET)):
        np.testing.assert_array_equal(other.unknown_score(TARGET), model.unknown_score(TARGET))


def test_a_pipeline_transforms_a_target_that_comes_in_x():
    rows, labels = np.r_[SOURCE, TARGET], np.r_[LABELS, ["unknown"] * len(TARGET)]
    pipeline = make_pipeline(PCA(16), UniDAClassifier()).fit(rows, labels)
    assert pipeline.score(TARGET, TRUTH) > 0.9


def test_a_pipeline_never_hands_over_an_untransformed_target():
    pipeline = make_pipeline(StandardScaler(), UniDAClassifier())
    with pytest.raises(UserError, match="untransformed"):
        pipeline.fit(SOURCE, LABELS, unidaclassifier__X_target=TARGET)
    with config_context(enable_metadata_routing=True):
        with pytest.raises(UserError, match="untransformed"):
            pipeline.fit(SOURCE, LABELS, X_target=TARGET)
        pipeline.set_params(transform_input=["X_target"]).fit(
            SOURCE + 9, LABELS, X_target=TARGET + 9
        )
    assert pipeline.score(TARGET + 9, TRUTH) > 0.9


def test_a_continuous_y_is_refused():
    with pytest.raises(UserError, match="continuous"):
        UniDAClassifier().fit(SOURCE, SOURCE[:, 0], TARGET)


class WithTarget(UniDAClassifier):
    """scikit-learn's checks know of no target, so the source serves as one."""

    def fit(self, X, y):
        return super().fit(X, y, X)


@pytest.mark.slow
@parametrize_with_checks(
    [WithTarget(threshold=2)],
    expected_failed_checks=lambda _: {"check_classifiers_classes": "-1 means unknown."},
)
def test_scikit_learn_s_checks(estimator, check, quick_compilation):
    check(estimator)


def test_a_threshold_replaces_the_fitted_one():
    model = UniDAClassifier().fit(SOURCE, LABELS, TARGET).set_params(threshold=np.inf)
    assert "unknown" not in model.predict(TARGET)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SOURCE, LABELS), "There is no target"),
        ((SOURCE, LABELS[1:], TARGET), "179 labels"),
        ((SOURCE, LABELS, TARGET[:, 1:]), "31 features"),
        ((SOURCE, LABELS, TARGET * np.nan), "NaN"),
        ((SOURCE, ["a"] * len(SOURCE), TARGET), "one class"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        UniDAClassifier().fit(*arguments)


def test_an_unknown_method_lists_the_choices():
    with pytest.raises(UserError, match="Choose from: source_only"):
        UniDAClassifier("svm").fit(SOURCE, LABELS, TARGET)


def test_answers_and_probabilities():
    rows = np.flatnonzero(TRUTH == "x")[:3]
    numbers = np.searchsorted(np.unique(LABELS), LABELS).astype(float)
    answers = dict.fromkeys(rows, "okapi") | {0: -1, 40: 1}
    model = UniDAClassifier().fit(SOURCE, numbers, TARGET, labels=answers)
    predicted, chances = model.predict(TARGET), model.predict_proba(TARGET)
    assert model.classes_.tolist() == [0, 1, 2, 3, 4, 5, "okapi"]
    assert predicted[0] == -1 and (predicted[TRUTH == "x"] == "okapi").mean() >= 0.9
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert (model.classes_[chances.argmax(axis=1)] == predicted)[predicted != -1].all()
    assert chances[TRUTH == "y"].max() < 0.6

    joined, marks = np.concatenate([SOURCE, TARGET]), [*LABELS, *["unknown"] * len(TARGET)]
    answers = [None] * len(SOURCE) + ["f"]
    assert UniDAClassifier().fit(joined, marks, labels=answers).predict(TARGET)[0] == "f"
