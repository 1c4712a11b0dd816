"""Losses that join any method."""
