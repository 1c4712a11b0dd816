"""Settings and hints that make XLA's CPU backend fast. None of them changes what is computed."""

import ctypes
import functools
import importlib.util
import mmap
import os
import platform
from typing import Any, TypeVar

import jax

T = TypeVar("T")

# Before 0.12, XLA widens every bfloat16 operation to float32, except products that return float32.
NATIVE_BFLOAT16 = jax.__version_info__ >= (0, 12)

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.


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


def reuse_freed_memory() -> None:
    """Stops glibc from returning a step's scratch memory to the system after every step.

    XLA allocates gigabytes for each call, and faulting them in afresh takes a large part of the
    step. The setting holds for the whole process, and only for threads that start later: call it
    before JAX's first computation.
    """
    if platform.libc_ver()[0] != "glibc" or _accelerator_installed():
        return
    _tune_glibc()


@functools.cache
def _tune_glibc() -> None:
    libc = ctypes.CDLL(None)
    libc.malloc.restype, libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
    libc.free.argtypes = [ctypes.c_void_p]
    libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    # Only the main arena can hold a large block, and only if it neither maps nor trims.
    for option, value in (M_ARENA_MAX, 1), (M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, -1):
        libc.mallopt(option, value)
    # Small objects would settle in the freed block, and the next step would need a second one.
    # So they get a gap below it, which a block that is never freed holds open. This reserves
    # addresses only: memory is taken as it is touched.
    memory = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    sizes = [memory // 8, 2**24, memory // 2]
    gap, _, top = blocks = [libc.malloc(size) for size in sizes]
    for block, size in zip(blocks, sizes, strict=True):
        if block:
            libc.madvise(block - block % mmap.PAGESIZE, size, mmap.MADV_HUGEPAGE)
    libc.free(top)
    libc.free(gap)


def _accelerator_installed() -> bool:
    # Asking JAX would start its threads.
    plugins = any(importlib.util.find_spec(name) for name in ("jax_plugins", "libtpu"))
    return plugins and jax.config.jax_platforms != "cpu"  # type: ignore[attr-defined]


def _linux_x86() -> bool:
    return (platform.system(), platform.machine()) == ("Linux", "x86_64")
