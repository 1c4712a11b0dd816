import copy
import re
from pathlib import Path

import pytest

from tests.synthetic import write_shift
from unida_jax import UserError, get_config
from unida_jax.cli.parser import parse
from unida_jax.config import OPEN_SECTIONS, chosen_fields, default_config, flatten
from unida_jax.methods import registry
from unida_jax.methods.interface.base import Setting
from unida_jax.methods.interface.options import declared
from unida_jax.runs.planning import Planner
from unida_jax.runs.request import Request

DOCS = Path(__file__).parents[1] / "docs"


def test_every_field_is_documented():
    page = (DOCS / "config.md").read_text(encoding="utf-8")
    fields = [*flatten(default_config()), *(f"{section}.NAME" for section in OPEN_SECTIONS)]
    assert [name for name in fields if f"`{name}`" not in page] == []


def test_every_method_option_and_term_is_documented():
    pages = [DOCS / "methods.md", DOCS / "default-method.md"]
    code = " ".join(re.findall("`(.+?)`", " ".join(x.read_text(encoding="utf-8") for x in pages)))
    words, components = set(re.findall(r"\w+", code)), registry.METHODS | registry.ADDONS
    for name in registry.BUILT_IN:
        part = components[name]
        assert {name, *declared(part), *part(Setting()).weights()} <= words


def test_text_takes_the_fields_type():
    fields = {"steps": "1e3", "frozen": "TRUE", "source": "2020", "split.seed": "None"}
    config = get_config("quickstart", **fields)
    assert [config[name] for name in fields] == [1000, True, "2020", None]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"steps": "1.5"}, "steps must be a whole number"),
        ({"frozen": "maybe"}, "frozen must be true or false"),
        ({"label_noise": 20}, "label_noise must be from 0 to 1"),
        ({"learning_rate": float("nan")}, "learning_rate must be"),
        ({"weights.sll": 1}, "Choose from: classification, adversarial"),
        ({"method": "nscl", "options.form": "new"}, "Choose from: released, paper"),
        ({"method": "uan+ssl+ssl"}, "occurs twice"),
        ({"method": "nscl+scl"}, "occurs twice"),
    ],
)
def test_a_bad_value_is_named(fields, message, tmp_path):
    with pytest.raises(UserError, match=message):
        Planner().plan(Request.of(write_shift(tmp_path), **fields))


TIED = """
import unida_jax

def get_config(size="small"):
    config = unida_jax.get_config("quickstart", batch_size={"small": 4, "a:b": 8}[size])
    config.horizon = config.get_ref("steps") * 2
    config.weights.ssl = config.get_ref("label_noise")
    return config
"""


def test_references_follow_overrides_and_a_file_takes_an_argument(tmp_path):
    (tmp_path / "mine.py").write_text(TIED)
    base = get_config(f"{tmp_path / 'mine.py'}:a:b", steps="7")
    request = Request.of(base, steps=9, label_noise=0.5)
    assert (base.batch_size, base.horizon) == (8, 14)
    assert (request["horizon"], request["weights.ssl"]) == (18, 0.5)
    assert get_config(base, horizon=3, steps=5).horizon == 3
    with pytest.raises(UserError, match="Leave out :large"):
        get_config("configs/quickstart.py:large")


@pytest.mark.parametrize(
    ("flags", "fields"),
    [
        ("--config.flip", {"flip": "true"}),
        ("--config.flip False", {"flip": "False"}),
        ("--noconfig.flip", {"flip": "false"}),
        ("--config.steps 5", {"steps": "5"}),
        ("--config.options.double_softmax", {"options.double_softmax": "true"}),
        ("--noconfig.options.double_softmax", {"options.double_softmax": "false"}),
        ("--config.options.margin 0.3", {"options.margin": "0.3"}),
    ],
)
def test_flags_take_the_forms_of_config_flags(flags, fields):
    for line in (f"adapt {flags} a b", f"adapt a b {flags}"):
        options = parse(line.split())
        assert (options.source, options.target, options.fields) == (["a"], "b", fields)


@pytest.mark.parametrize("flag", ["--noconfig.steps", "--config.steps", "--noconfig.flip=1"])
def test_a_flag_without_its_value_is_refused(flag):
    with pytest.raises(UserError, match="=VALUE"):
        parse(["adapt", "a", "b", flag])


def test_a_copy_of_a_config_knows_which_fields_are_unset():
    config = get_config("adapt", seed=3)
    for twin in (copy.deepcopy(config), get_config(config)):
        assert chosen_fields(twin) == {"seed": 3}
