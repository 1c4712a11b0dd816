"""XLA's options for a backbone, and its cache of compiled programs."""

import contextlib
import functools
import math
import os
import platform
from pathlib import Path
from typing import Any

import jax
import jaxlib

from unida_jax.platform.cache_limit import Hold
from unida_jax.platform.folders import cache_dir

PROGRAM_BYTES = 256 * 10**6
"""JAX drops the programs that were used longest ago beyond this size."""


def on_cpu() -> bool:
    """Whether JAX computes on the CPU."""
    return jax.default_backend() == "cpu"


def compiler_options(precision: str) -> dict[str, Any]:
    """The `compiler_options` of a `jax.jit` that runs a backbone.

    They hand convolutions and products to oneDNN, without which XLA convolves in float32. They are
    experimental and an unknown one is an error, so only the release that they were tried on gets
    them.
    """
    linux_x86 = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    tried = jax.__version_info__[:2] == (0, 12) and linux_x86
    if not (tried and on_cpu() and precision == "bfloat16"):
        return {}
    return {
        "xla_cpu_use_onednn": True,
        "xla_cpu_experimental_onednn_custom_call": True,
        "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE",
    }


def cache_compilations(store: bool) -> None:
    """Uses the programs on disk, unless the user has chosen a folder for them.

    Without `store` it only reads. A cache that cannot be used is done without.
    """
    if jax.config.jax_compilation_cache_dir is not None:  # type: ignore[attr-defined]
        return
    folder = cache_dir() / "compiled" / f"jaxlib-{jaxlib.__version__}"
    if store:
        with contextlib.suppress(OSError):
            _hold(folder)
    if os.access(folder, os.R_OK | (os.W_OK if store else 0)):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", PROGRAM_BYTES if store else -1)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02 if store else math.inf)


@functools.cache
def _hold(folder: Path) -> Hold:
    return Hold(folder)
