"""`+ssl` must be alive under its defaults: its own term falls."""

import jax
import numpy as np
import pytest

import unida_jax
from tests.inspection import SMALL_IMAGES
from tests.synthetic import write_shift


def last(run, name):
    return np.mean([row[name] for row in run.history[-10:]])


def test_the_heads_learn_whatever_the_weight_and_without_collapse(tmp_path):
    config = write_shift(tmp_path) | {"method": "source_only+ssl", "steps": 100}
    run = unida_jax.train(config | {"weights": {"ssl": 0.01}})
    assert last(run, "ssl") < -0.7 and last(run, "ssl_spread") > 0.5


@pytest.mark.slow
def test_the_plain_distance_has_no_heads_and_draws_the_views_together(shallow_network):
    config = SMALL_IMAGES | {"method": "source_only+ssl", "options": {"loss": "distance"}}
    idle, live = (unida_jax.train(config | {"steps": 60, "weights": {"ssl": x}}) for x in (0, 1))
    assert not any(name.startswith("ssl") for name in live.model.params)
    assert last(live, "ssl") < 0.7 * last(idle, "ssl")


@pytest.mark.slow
def test_strong_views_reach_the_running_statistics_only_on_request(
    shallow_network, quick_compilation
):
    def statistics(method, **options):
        config = SMALL_IMAGES | {"method": method, "steps": 1, "options": options}
        return np.hstack(jax.tree.leaves(unida_jax.train(config).model.statistics["backbone"]))

    alone = statistics("source_only")
    np.testing.assert_allclose(statistics("source_only+ssl"), alone, atol=1e-6)
    assert np.abs(statistics("source_only+ssl", track_views=True) - alone).max() > 1e-2


@pytest.mark.parametrize("options", [{"loss": "cosine"}, {"head_rate": -1}])
def test_a_wrong_option_is_named(options, tmp_path):
    config = write_shift(tmp_path) | {"method": "source_only+ssl", "options": options}
    with pytest.raises(unida_jax.UserError, match=r"simsiam|head_rate"):
        unida_jax.train(config)
