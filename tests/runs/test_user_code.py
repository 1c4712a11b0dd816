"""The user's own code is part of a run's identity."""

import importlib
import linecache
import re
import sys
from unittest import mock

import pytest

import unida_jax
from tests.processes import unida
from tests.synthetic import write_shift
from unida_jax.methods import registry
from unida_jax.runs.user_code import inspect_component

HELPERS = """
POWER = 2

def square(x):
    return x**POWER

def unused():
    return 1
"""
MINE = '''
import functools
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import unida_jax
import my_helpers

SCALES = {"target": np.array([1.0, 2.0])}
ramp = optax.linear_schedule(0.0, 1.0, 10)

class Gate(nn.Module):
    slope: float = 0.25

    @nn.compact
    def __call__(self, x, train=False):
        return nn.leaky_relu(x, self.slope) + 3

@jax.jit
def shrink(x, by=4):
    return x / by

def make(offset):
    return lambda x: x + offset

shift, clip = make(5), functools.partial(jnp.clip, max=6)

@unida_jax.addon(weight=0.5)
def mine(step):
    """Words."""
    from my_late import bend
    x = Gate().apply({}, step.features("target"))  # A comment.
    x = bend(clip(shift(shrink(my_helpers.square(x)))))
    return x.mean() * SCALES["target"][1] * ramp(step.count)

def get_config():
    return {}
'''
FILES = {"mine": MINE, "my_helpers": HELPERS, "my_late": "def bend(x):\n    return x - 7\n"}


@pytest.fixture
def define(tmp_path, monkeypatch):
    """Writes the files with one edit, runs them anew, and returns the add-on's hash."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def define(old="", new=""):
        assert any(old in text for text in FILES.values())
        for name, text in FILES.items():
            (tmp_path / f"{name}.py").write_text(text.replace(old, new) if old else text)
            sys.modules.pop(name, None)
        linecache.clearcache()
        importlib.invalidate_caches()
        unida_jax.get_config(tmp_path / "mine.py")
        return inspect_component(registry.ADDONS["mine"]).digest

    with mock.patch.dict(registry.ADDONS), mock.patch.dict(registry.METHODS):
        yield define


@pytest.mark.parametrize(
    "edit",
    [
        ("x.mean()", "x.sum()"),
        ("weight=0.5", "weight=0.6"),
        ("x**POWER", "abs(x)**POWER"),
        ("POWER = 2", "POWER = 4"),
        ("[1.0, 2.0]", "[1.0, 2.5]"),
        ("1.0, 10)", "1.0, 20)"),
        ("0.25", "0.5"),
        ("+ 3", "- 3"),
        ("by=4", "by=5"),
        ("x / by", "x * by"),
        ("make(5)", "make(6)"),
        ("max=6", "max=7"),
        ("jnp.clip", "np.clip"),
        ("x - 7", "x - 8"),
    ],
    ids=str,
)
def test_an_edit_of_anything_that_the_loss_reaches_changes_it(define, edit):
    assert define(*edit) != define()


@pytest.mark.parametrize(
    "edit",
    [
        ("Words.", "Other words."),
        ("  # A comment.", "\n\n"),
        ("return 1", "return 2"),
        ("return {}", "return {'steps': 3}"),
        ("import functools", "\n\nimport os, functools"),
    ],
    ids=str,
)
def test_other_edits_do_not(define, edit):
    assert define(*edit) == define()


def test_a_file_that_was_edited_after_it_ran_does_not_pass_for_its_new_text(define, tmp_path):
    edited = define("x.mean()", "x.sum()")
    define()
    (tmp_path / "mine.py").write_text(MINE.replace("x.mean()", "x.sum()"))
    assert inspect_component(registry.ADDONS["mine"]).digest != edited


@pytest.mark.parametrize("has_text", [True, False])
def test_cells_count_by_their_content(define, has_text):
    def run_cell(name, text):
        if has_text:  # As IPython keeps it.
            linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
        exec(compile(text, name, "exec"), {"__name__": "__main__"})
        return inspect_component(registry.ADDONS["mine"]).digest

    in_file = define()
    first, again = run_cell("cell-1", MINE), run_cell("cell-2", MINE)
    assert first == again != run_cell("cell-3", MINE.replace("x.mean()", "x.sum()"))
    assert (first == in_file) == has_text


def test_a_changed_loss_is_refused_in_its_folder_and_new_in_a_sweep(define, tmp_path):
    config = write_shift(tmp_path, per_class=8) | {"method": "source_only+mine", "steps": 2}
    define()
    (first,) = unida_jax.sweep(config, tmp_path / "sweep")
    kept = (first / "code.txt").read_text()
    assert all(text in kept for text in ("# A comment.", "x**POWER", "POWER = 2", "weight = 0.5"))

    flags = [f"--config.{name}={value}" for name, value in config.items()]
    flags += [f"--config={tmp_path / 'mine.py'}", f"--workdir={tmp_path / 'sweep'}"]
    assert "1 finished, 0 to go" in unida("sweep", *flags, PYTHONPATH=tmp_path).stderr

    define("POWER = 2", "POWER = 4")
    with pytest.raises(unida_jax.UserError, match=r"code\.mine: \w+ there(.|\n)*code\.txt"):
        unida_jax.train(config, first)
    assert unida_jax.sweep(config, tmp_path / "sweep") != [first]
    assert len(set(re.findall(r"code\.mine=(\w+)", unida_jax.table(tmp_path / "sweep")))) == 2
