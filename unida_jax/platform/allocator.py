"""Keeps a backbone's scratch memory between calls on the CPU. This file does not import JAX.

XLA allocates one block, of gigabytes for a train step, in each call. glibc maps such a block afresh
every time, and faulting its pages in takes over a third of the step.
"""

import ctypes
import importlib.util
import mmap
import os
import platform
import time
import weakref
from typing import Any

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.
PATIENCE_SECONDS = 0.2


class _Heap:
    """glibc's main arena: a gap for small objects, and above it the place of the large block."""

    def __init__(self) -> None:
        self.libc = libc = ctypes.CDLL(None)
        libc.malloc.restype, libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
        libc.free.argtypes = [ctypes.c_void_p]
        libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
        libc.malloc_trim.argtypes = [ctypes.c_size_t]
        # Only the main arena can hold a large block, and only if it neither maps nor trims.
        for option, value in (M_ARENA_MAX, 1), (M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, -1):
            libc.mallopt(option, value)
        # Small objects would settle in the freed block, and the next step would need a second one.
        # So they get a gap below it, which a block that is never freed holds open. This reserves
        # addresses only: memory is taken as it is touched.
        self.gap = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // 8
        gap, _ = self.allocate(self.gap), self.allocate(2**24)
        libc.free(gap)
        self.last_place = 0
        self.scratch_sizes: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()

    def allocate(self, size: int) -> int | None:
        """A block that is backed by huge pages once it is touched."""
        if block := self.libc.malloc(size):
            self.libc.madvise(block - block % mmap.PAGESIZE, size, mmap.MADV_HUGEPAGE)
        return block

    def place(self, size: int) -> int:
        """Where a block of this size would go now, with room to align it."""
        block = self.allocate(size + mmap.PAGESIZE)
        self.libc.free(block)
        return block or 0

    def make_room(self, size: int) -> None:
        """Waits until the block can go where the last one was, or else gives up those pages."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while abs(self.place(size) - self.last_place) > size // 16:
            if time.monotonic() > deadline:
                self.libc.malloc_trim(0)
                self.last_place = self.place(size)
                return
            time.sleep(0.001)


_heap: _Heap | None = None


def reuse_freed_memory() -> None:
    """Stops glibc from returning freed memory to the system, unless UNIDA_REUSE_MEMORY is 0.

    The setting holds for the whole process, and works only if it comes before other threads have
    allocated: call it before reading data or asking JAX for its devices.
    """
    global _heap
    wanted = os.environ.get("UNIDA_REUSE_MEMORY") != "0" and not _accelerator_installed()
    if _heap is None and wanted and platform.libc_ver()[0] == "glibc":
        _heap = _Heap()


def make_room(program: Any, *arguments: Any) -> None:
    """Call this before each call of a jitted step, so that only one scratch block is ever resident.

    XLA frees the block a moment after the results are ready, and a small object may be left next to
    it. Either would send the next block elsewhere, and so double the memory.
    """
    if _heap is None:
        return
    if program not in _heap.scratch_sizes:
        analysis = program.lower(*arguments).compile().memory_analysis()
        _heap.scratch_sizes[program] = analysis.temp_size_in_bytes
    if (size := _heap.scratch_sizes[program]) > _heap.gap:
        _heap.make_room(size)


def _accelerator_installed() -> bool:
    # Asking JAX would start its threads.
    plugins = any(importlib.util.find_spec(name) for name in ("jax_plugins", "libtpu"))
    return plugins and os.environ.get("JAX_PLATFORMS") != "cpu"
