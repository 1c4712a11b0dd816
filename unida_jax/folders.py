"""Where caches and data sets live."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """The root of every cache: features, decoded images and compiled programs."""
    folder = os.environ.get("UNIDA_CACHE_DIR") or platformdirs.user_cache_dir("unida_jax")
    return Path(folder).expanduser()


def default_data_dir() -> Path:
    """The folder that holds one folder per benchmark, unless the config names another."""
    folder = os.environ.get("UNIDA_DATA_DIR") or platformdirs.user_cache_path("unida_jax") / "data"
    return Path(folder).expanduser()
