"""The C allocator's settings for running a backbone on the CPU. This file does not import JAX."""

import ctypes
import functools
import importlib.util
import mmap
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.


def reuse_freed_memory() -> None:
    """Stops glibc from returning a step's scratch memory to the system after every step.

    XLA allocates gigabytes for each call, and faulting them in afresh takes a large part of the
    step. The setting holds for the whole process, and only if it comes before other threads have
    allocated: call it before reading data or asking JAX for its devices. UNIDA_REUSE_MEMORY=0
    turns it off.
    """
    wanted = os.environ.get("UNIDA_REUSE_MEMORY") != "0"
    if wanted and platform.libc_ver()[0] == "glibc" and not _accelerator_installed():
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
    return plugins and os.environ.get("JAX_PLATFORMS") != "cpu"
