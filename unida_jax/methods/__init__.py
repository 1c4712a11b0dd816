"""A file for each paper. `context.py` is what a method gets, and `registry.py` holds the names."""
