import re
from pathlib import Path

import pytest

from unida_jax import UserError, get_config
from unida_jax.config import OPEN_SECTIONS, default_config, flatten
from unida_jax.methods import registry
from unida_jax.methods.base import Setting
from unida_jax.training import resolution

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
        assert {name, *registry.option_defaults(part), *part(Setting()).weights()} <= words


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
def test_a_bad_value_is_named(fields, message):
    with pytest.raises(UserError, match=message):
        resolution.check(get_config(**fields))
