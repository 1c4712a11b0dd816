"""XLA's options for a backbone, and its cache of compiled programs."""

import contextlib
import functools
import logging
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np

from unida_jax.platform.cache_limit import Hold
from unida_jax.platform.folders import cache_dir

logger = logging.getLogger(__name__)

PROGRAM_BYTES = 256 * 10**6
"""JAX drops the programs that were used longest ago beyond this size."""


def on_cpu() -> bool:
    """Whether JAX computes on the CPU."""
    return jax.default_backend() == "cpu"


@functools.cache
def cpu_has_bfloat16() -> bool:
    """Whether Linux says that the CPU has instructions for bfloat16."""
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and "avx512_bf16" in cpu.read_text()


def compiler_options(precision: str) -> dict[str, Any]:
    """The `compiler_options` of a `jax.jit` that runs a backbone.

    They hand convolutions and products to oneDNN, without which XLA convolves in float32. Only
    a CPU with bfloat16 gets them: on others, oneDNN's products can be a thousand times slower.
    """
    native = precision == "bfloat16" and on_cpu() and cpu_has_bfloat16()
    return dict(_onednn_options()) if native else {}


def jit_for_one_call(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit` for a small program, which a CPU would take longer to optimise than to run."""
    options = {"xla_backend_optimization_level": 0} if on_cpu() else {}
    return jax.jit(function, compiler_options=options)


@functools.cache
def _onednn_options() -> dict[str, Any]:
    """They are experimental, so they are tried on a small product first."""
    options = {
        "xla_cpu_use_onednn": True,
        "xla_cpu_experimental_onednn_custom_call": True,
        "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_REDUCE",
    }
    # Before 0.12, XLA widens bfloat16 before oneDNN could see it.
    if jax.__version_info__ >= (0, 12):
        ones = np.ones((64, 64), jax.numpy.bfloat16)
        with contextlib.suppress(RuntimeError, ValueError, AttributeError):
            if np.all(
                np.asarray(jax.jit(jax.numpy.matmul, compiler_options=options)(ones, ones)) == 64
            ):
                return options
    logger.warning(
        "jax %s has no fast path for bfloat16 on this CPU, so the backbone runs more slowly. "
        "jax 0.12 has one.",
        jax.__version__,
    )
    return {}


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


def stop_caching() -> None:
    """Turns our cache of programs off, but not one whose folder the user has chosen."""
    if str(jax.config.jax_compilation_cache_dir).startswith(str(cache_dir())):  # type: ignore[attr-defined]
        jax.config.update("jax_enable_compilation_cache", False)


@functools.cache
def _hold(folder: Path) -> Hold:
    return Hold(folder)
