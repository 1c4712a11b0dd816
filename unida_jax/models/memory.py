"""The allocator's setting, under the path that the manual has given it."""

from unida_jax.platform.allocator import reuse_freed_memory

__all__ = ["reuse_freed_memory"]
