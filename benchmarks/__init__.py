"""Speed against PyTorch, and a check that both do the same work. See docs/performance.md."""
