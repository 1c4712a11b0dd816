"""A file per method or add-on. `base.py` is the interface, and `registry.py` holds the names."""
