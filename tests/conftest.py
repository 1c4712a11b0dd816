import os

import jax
import pytest

import unida_jax

# No test may download a data set, or let ONNX Runtime report to its makers.
os.environ["UNIDA_OFFLINE"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Each worker would otherwise take three quarters of a GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keeps the tests, and the processes that they start, out of the user's caches."""
    os.environ["UNIDA_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["UNIDA_DATA_DIR"] = str(tmp_path_factory.mktemp("data"))
    unida_jax.tune_process()  # Tests compile the same programs again and again.


@pytest.fixture
def quick_compilation():
    """For tests that compile many programs and run each on a few numbers."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
