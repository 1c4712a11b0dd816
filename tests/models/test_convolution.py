import jax
import jax.numpy as jnp
import numpy as np
import pytest

from unida_jax.models.layers.convolution import convolve, lax_convolve
from unida_jax.platform.compiler import compiler_options

LAYERS = [(1, 1), (1, 2), (3, 1), (3, 2), (7, 2)]


def value_and_gradients(function, size, stride, shape, precision):
    """On small integers, whose sums here are exact in every precision."""
    rng = np.random.default_rng(0)
    outputs = (shape[0], -(-shape[1] // stride), -(-shape[2] // stride), 5)
    shapes = shape, (size, size, shape[-1], 5), outputs
    arrays = [rng.integers(-1, 2, shape).astype(jnp.dtype(precision)) for shape in shapes]

    def run(x, kernel, grad):
        y, backward = jax.vjp(lambda x, kernel: function(x, kernel, stride), x, kernel)
        return y, *backward(grad)

    results = jax.jit(run, compiler_options=compiler_options(precision))(*arrays)
    assert all(result.dtype == precision for result in results)
    return [np.asarray(result, np.float32) for result in results]


@pytest.mark.parametrize(("size", "stride"), LAYERS)
@pytest.mark.parametrize(
    ("shape", "precision"),
    [((2, 9, 12, 3), "float32"), ((3, 1, 2, 17), "float32"), ((2, 10, 7, 17), "bfloat16")],
)
def test_values_and_gradients_match_lax(size, stride, shape, precision):
    ours = value_and_gradients(convolve, size, stride, shape, precision)
    expected = value_and_gradients(lax_convolve, size, stride, shape, "float32")
    for actual, desired in zip(ours, expected, strict=True):
        np.testing.assert_array_equal(actual, desired, strict=True)
