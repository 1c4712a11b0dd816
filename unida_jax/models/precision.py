"""The number formats in which a backbone can compute."""

import re

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from unida_jax.models.layers.cpu import NATIVE_BFLOAT16, materialize
from unida_jax.platform.compiler import cpu_has_bfloat16, on_cpu

# "bfloat16" is mixed precision: parameters, statistics and sums stay in float32.
PRECISIONS = ("float32", "bfloat16", "float64")


def default_precision() -> str:
    """The fastest precision here: bfloat16 wherever the hardware computes in it."""
    if jax.default_backend() != "cpu":
        # NVIDIA's GPUs before Ampere, such as the T4, only emulate it.
        capability = str(getattr(jax.local_devices()[0], "compute_capability", ""))
        return "float32" if re.fullmatch(r"[1-7]\.\d", capability) else "bfloat16"
    return "bfloat16" if cpu_has_bfloat16() else "float32"


def accumulator(dtype: DTypeLike) -> jnp.dtype:
    """The type in which numbers of `dtype` are summed: float32 at least."""
    return jax.dtypes.canonicalize_dtype(jnp.promote_types(dtype, jnp.float32))


def product_precision(dtype: DTypeLike) -> jax.lax.Precision:
    """Stops a GPU or TPU from rounding float32 operands to fewer bits, as it does by default."""
    return jax.lax.Precision.DEFAULT if dtype == jnp.bfloat16 else jax.lax.Precision.HIGHEST


def matmul(
    a: Float[Array, "*batch m k"], b: Float[Array, "*batch k n"]
) -> Float[Array, "*batch m n"]:
    """`a @ b` in the type of `a`, summed in float32 at least."""
    dtype, result = a.dtype, a.dtype
    if on_cpu() and not NATIVE_BFLOAT16:
        # The fast kernel is chosen only for this result type, and not for a transposed operand.
        a, result = materialize(a), accumulator(dtype)
    precision = product_precision(dtype)
    return jnp.matmul(
        a, b.astype(dtype), precision=precision, preferred_element_type=result
    ).astype(dtype)
