"""The number formats in which a backbone can compute."""

from pathlib import Path

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

# "bfloat16" is mixed precision: parameters, statistics and sums stay in float32.
PRECISIONS = ("float32", "bfloat16", "float64")


def default_precision() -> str:
    """The fastest precision here: bfloat16 wherever the hardware computes in it."""
    if jax.default_backend() != "cpu":
        return "bfloat16"
    cpu = Path("/proc/cpuinfo")
    return "bfloat16" if cpu.exists() and "avx512_bf16" in cpu.read_text() else "float32"


def accumulator(dtype: DTypeLike) -> jnp.dtype:
    """The type in which numbers of `dtype` are summed: float32 at least."""
    return jnp.promote_types(dtype, jnp.float32)


def product_precision(dtype: DTypeLike) -> jax.lax.Precision:
    """Stops a GPU or TPU from rounding float32 operands to fewer bits, as it does by default."""
    return jax.lax.Precision.DEFAULT if dtype == jnp.bfloat16 else jax.lax.Precision.HIGHEST
