"""Universal domain adaptation in JAX."""
