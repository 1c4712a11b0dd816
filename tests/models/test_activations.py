import flax.linen as nn
import jax
import numpy as np
import pytest

from unida_jax.models.layers.activations import max_pool, relu


def value_and_gradient(function, x):
    y, backward = jax.vjp(function, x)
    return y, *backward(jax.numpy.arange(1.0, y.size + 1).reshape(y.shape))


@pytest.mark.parametrize("shape", [(2, 8, 6, 3), (2, 7, 9, 3), (1, 1, 2, 1)])
@pytest.mark.parametrize(
    ("ours", "plain"),
    [(max_pool, lambda x: nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))), (relu, nn.relu)],
    ids=["max_pool", "relu"],
)
def test_values_and_gradients_match_flax_even_with_ties(ours, plain, shape):
    x = np.random.default_rng(0).integers(-3, 2, shape).astype(np.float32)
    run = jax.jit(value_and_gradient, static_argnums=0)
    for actual, desired in zip(run(ours, x), run(plain, x), strict=True):
        np.testing.assert_array_equal(actual, desired)
