import pytest

from unida_jax.platform import compiler


@pytest.mark.parametrize("native", [False, True])
def test_only_a_cpu_with_bfloat16_hands_it_to_onednn(native, monkeypatch):
    """A run from a GPU keeps its precision on whichever CPU loads it."""
    monkeypatch.setattr(compiler, "on_cpu", lambda: True)
    monkeypatch.setattr(compiler, "cpu_has_bfloat16", lambda: native)
    monkeypatch.setattr(compiler, "_onednn_options", lambda: {"xla_cpu_use_onednn": True})
    assert bool(compiler.compiler_options("bfloat16")) == native
    assert not compiler.compiler_options("float32")
