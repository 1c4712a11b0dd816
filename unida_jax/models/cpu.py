"""Settings and hints that make XLA's CPU backend fast. None of them changes what is computed."""

import platform
from typing import Any, TypeVar

import jax

T = TypeVar("T")

# Before 0.12, XLA widens every bfloat16 operation to float32, except products that return float32.
NATIVE_BFLOAT16 = jax.__version_info__ >= (0, 12)


def on_cpu() -> bool:
    """Whether JAX computes on the CPU."""
    return jax.default_backend() == "cpu"


def materialize(arrays: T) -> T:
    """Has the CPU compute `arrays` once, instead of again inside each operation that reads them."""
    return jax.lax.optimization_barrier(arrays) if on_cpu() else arrays


def compiler_options(precision: str) -> dict[str, Any]:
    """The `compiler_options` of a `jax.jit` that runs a backbone.

    They hand convolutions and products to oneDNN, without which XLA convolves in float32. They are
    experimental and an unknown one is an error, so only the release that they were tried on gets
    them.
    """
    tried = jax.__version_info__[:2] == (0, 12) and _linux_x86()
    if not (tried and on_cpu() and precision == "bfloat16"):
        return {}
    return {
        "xla_cpu_use_onednn": True,
        "xla_cpu_experimental_onednn_custom_call": True,
        "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE",
    }


def _linux_x86() -> bool:
    return (platform.system(), platform.machine()) == ("Linux", "x86_64")
