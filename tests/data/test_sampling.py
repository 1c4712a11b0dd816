import numpy as np
import pytest

from unida_jax.data.sampling import corrupt_labels, source_sampler, target_sampler

LABELS = np.repeat([0, 1, 2], [900, 90, 10])


@pytest.mark.parametrize(
    "make", [lambda *x: source_sampler(LABELS, 8, *x, True), lambda *x: target_sampler(50, 8, *x)]
)
def test_a_batch_depends_on_the_seed_the_stream_and_the_step_alone(make):
    unbroken = make(0, 0)
    batches = [unbroken.batch(step).tolist() for step in range(300)]
    for step in (299, 0, 257, 6):
        assert make(0, 0).batch(step).tolist() == batches[step]
    assert make(1, 0).batch(0).tolist() != batches[0]
    assert make(0, 1).batch(0).tolist() != batches[0]


def test_a_balanced_source_shows_each_class_equally_often():
    sampler = source_sampler(LABELS, 36, 0, 0, balanced=True)
    drawn = LABELS[np.concatenate([sampler.batch(step) for step in range(200)])]
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), 1 / 3, atol=0.02)


def test_an_epoch_shows_no_target_item_twice():
    sampler = target_sampler(50, 8, 0, 0)
    first, second = np.array([sampler.batch(step) for step in range(12)]).reshape(2, 48)
    assert len(set(first)) == len(set(second)) == 48
    assert first.tolist() != second.tolist()


def test_a_batch_may_be_larger_than_its_domain():
    assert sorted(target_sampler(3, 6, 0, 0).batch(4)) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("rate", [0, 0.2, 1])
def test_label_noise_changes_the_stated_share(rate):
    noisy = corrupt_labels(LABELS, 3, rate, seed=0)
    assert (noisy != LABELS).mean() == pytest.approx(rate, abs=0.03 if rate == 0.2 else 0)
    assert set(noisy) == {0, 1, 2}
