import os

import jax
import pytest

import unida_jax
from tests.inspection import SHALLOW
from unida_jax.models.backbones import BACKBONES

# No test may download a data set, or let ONNX Runtime report to its makers.
os.environ["UNIDA_OFFLINE"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Each worker would otherwise take three quarters of a GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_configure(config):
    """The default tests spend most of their time compiling programs that run on a few numbers.

    So they, and the processes that they start, compile with few optimisations. The slow tests
    compile as users do.
    """
    if config.getoption("markexpr") == "not slow":
        os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
        jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory, worker_id):
    """Keeps the tests, and the processes that they start, out of the user's caches."""
    os.environ["UNIDA_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["UNIDA_DATA_DIR"] = str(tmp_path_factory.mktemp("data"))
    # Tests compile the same programs again and again, so the workers share one cache. It has no
    # limit, since JAX would list all its files to check that, at each addition.
    own = tmp_path_factory.getbasetemp()
    shared = own if worker_id == "master" else own.parent
    jax.config.update("jax_compilation_cache_dir", str(shared / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    unida_jax.tune_process()


@pytest.fixture(autouse=True)
def plain_map(request, monkeypatch):
    """A report's t-SNE takes longer than most runs here, so only the report's tests wait for it."""
    if request.path.parent.name != "reporting":
        monkeypatch.setattr("unida_jax.reporting.feature_map._layout", lambda rows: rows[:, :2])


@pytest.fixture
def shallow_network(monkeypatch):
    """Fewer layers for `tiny` in this process, since each one is compiled for each view."""
    monkeypatch.setitem(BACKBONES, "tiny", SHALLOW)


@pytest.fixture
def quick_compilation(monkeypatch):
    """For tests, and their processes, that compile many programs and run each on a few numbers."""
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    before = jax.config.values["jax_disable_most_optimizations"]
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
