"""Caches on disk, addressed by content."""
