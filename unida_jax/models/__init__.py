"""Linen backbones and heads, and their pretrained weights."""
