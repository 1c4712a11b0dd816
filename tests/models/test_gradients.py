"""Fine-tuning: gradients reach every parameter, and bfloat16's agree with float32's."""

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from sklearn.datasets import load_sample_images

from unida_jax.models.backbones import build_backbone, load_backbone
from unida_jax.platform.compiler import compiler_options


def photographs(size):
    """Sixteen crops of scikit-learn's two photographs."""
    return np.float32(
        [
            image[top::2, left::2][:size, :size] / 255
            for image in load_sample_images().images
            for top in (0, 200)
            for left in (0, 130, 260, 390)
        ]
    )


def gradients(backbone, precision, images):
    network = build_backbone(backbone.architecture, precision)
    head = np.random.default_rng(0).normal(0, 0.02, (backbone.width, 16)).astype(np.float32)

    def loss(params, images):
        variables = backbone.variables | {"params": params}
        features, _ = network.apply(variables, images, train=True, mutable=["batch_stats"])
        return -jax.nn.log_softmax(features @ head).trace()

    compiled = jax.jit(jax.grad(loss), compiler_options=compiler_options(precision))
    return compiled(backbone.variables["params"], images)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet50", "dinov2_small"])
def test_bfloat16_gradients_agree_with_float32(name):
    backbone, images = load_backbone(name, None, seed=0), photographs(112)
    exact, fast = (gradients(backbone, p, images) for p in ("float32", "bfloat16"))
    for path, leaf in jax.tree.leaves_with_path(fast):
        assert leaf.dtype == np.float32
        assert np.isfinite(leaf).all() and np.any(leaf), jax.tree_util.keystr(path)
    exact, fast = (np.float64(ravel_pytree(tree)[0]) for tree in (exact, fast))
    lengths = np.linalg.norm(exact), np.linalg.norm(fast)
    assert exact @ fast / np.prod(lengths) > 0.9
    assert lengths[1] == pytest.approx(lengths[0], rel=0.05)


def test_dinov2_gradient_matches_finite_differences():
    sizes = {"hidden_size": 12, "num_hidden_layers": 2, "num_attention_heads": 3, "image_size": 42}
    network, rng = (
        build_backbone({"family": "dinov2", **sizes}, "float64"),
        np.random.default_rng(0),
    )
    with jax.enable_x64():
        images = rng.random((2, 28, 28, 3))
        shapes = jax.eval_shape(network.init, jax.random.key(0), images)
        start, unravel = ravel_pytree(jax.tree.map(lambda x: rng.normal(0, 0.3, x.shape), shapes))
        loss = jax.jit(jax.value_and_grad(lambda x: network.apply(unravel(x), images)[:, 0].sum()))
        nudge = 1e-6 * rng.normal(size=start.shape)
        change = (loss(start + nudge)[0] - loss(start - nudge)[0]) / 2
        assert loss(start)[1] @ nudge == pytest.approx(float(change), rel=1e-5)
