"""The baselines: the same work in plain PyTorch. Nothing here imports JAX."""
