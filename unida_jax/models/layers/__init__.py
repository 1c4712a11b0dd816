"""Layers whose kernels and gradients are tuned for the CPU."""
