"""Metrics over predictions and labels. They know nothing of training."""
