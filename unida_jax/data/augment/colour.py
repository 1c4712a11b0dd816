"""Colour jitter and greyscale for one image with values in [0, 1]."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from unida_jax.data.views import Augmentation, Jitter

# Channels come first here, so that each operation runs over whole planes.
Planes = Float[Array, "3 height width"]


def recolour(
    key: PRNGKeyArray, image: Float[Array, "height width 3"], augmentation: Augmentation
) -> Float[Array, "height width 3"]:
    """Applies the jitter and then the greyscale of `augmentation`, each at its rate."""
    jitter_key, rate_key, grey_key = jax.random.split(key, 3)
    planes = jnp.moveaxis(image, -1, 0)
    if augmentation.jitter:
        chosen = jax.random.bernoulli(rate_key, float(augmentation.jitter.rate))
        planes = jnp.where(chosen, _jitter(jitter_key, planes, augmentation.jitter), planes)
    if augmentation.grey_rate:
        chosen = jax.random.bernoulli(grey_key, float(augmentation.grey_rate))
        planes = jnp.where(chosen, _luma(planes), planes)
    return jnp.moveaxis(planes, 0, -1)


def shift_hue(planes: Planes, turns: Float[Array, ""]) -> Planes:
    """Turns the hue of the HSV model, keeping saturation and value."""
    red, green, blue = planes
    value = jnp.maximum(jnp.maximum(red, green), blue)
    chroma = value - jnp.minimum(jnp.minimum(red, green), blue)
    sextant = jnp.where(
        value == red,
        green - blue,
        jnp.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma),
    ) / jnp.maximum(chroma, 1e-12)
    angle = sextant + 6 * turns + jnp.array([5, 3, 1], planes.dtype)[:, None, None]
    angle -= 6 * jnp.floor(angle / 6)
    return value - chroma * jnp.clip(jnp.minimum(angle, 4 - angle), 0, 1)


def _luma(planes: Planes) -> Float[Array, "height width"]:
    return 0.299 * planes[0] + 0.587 * planes[1] + 0.114 * planes[2]


def _jitter(key: PRNGKeyArray, planes: Planes, jitter: Jitter) -> Planes:
    """Brightness, contrast and saturation in a random order, then hue.

    The first three are blends with black, the mean grey and the grey image. Under `vmap` a branch
    computes every side, so each turn is one blend whose partner the order picks.
    """
    amount_key, order_key = jax.random.split(key)
    limits = jnp.array([jitter.brightness, jitter.contrast, jitter.saturation, jitter.hue])
    amounts = (limits * jax.random.uniform(amount_key, (4,), minval=-1)).astype(planes.dtype)
    for kind in jnp.argsort(jax.random.uniform(order_key, (3,))):
        grey = _luma(planes)
        partner = (kind == 1) * grey.mean() + (kind == 2) * grey
        planes = jnp.clip(planes + amounts[kind] * (planes - partner), 0, 1)
    return shift_hue(planes, amounts[3])
