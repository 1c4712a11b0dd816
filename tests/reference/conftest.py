import jax
import pytest


@pytest.fixture(autouse=True)
def float64(quick_compilation):
    with jax.enable_x64(True):
        yield
