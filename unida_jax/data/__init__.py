"""Benchmarks, class splits, readers, caches, sampling and augmentation."""
