"""One set of promises that every method keeps, on cached features."""

import collections
import json

import numpy as np
import pytest

import unida_jax
from tests import variants
from tests.inspection import assert_same_checkpoint, recorded_pipelines
from tests.synthetic import make_shift, write_shift

STEPS, BREAK = 320, 130
# In few dimensions a head's random start gives unknown items confident logits.
WIDTH = 256
QUICK = ("cluster_matching", "ovanet")


def cases(chosen):
    return [
        pytest.param(*x.values, id=x.id, marks=() if x.id in QUICK else pytest.mark.slow)
        for x in chosen
    ]


@pytest.mark.parametrize("fields", cases(variants.METHODS))
def test_it_adapts_where_the_source_alone_fails(fields, tmp_path):
    """The measure is OSCR, which no threshold can raise."""

    def train(weights, **shift):
        config = write_shift(tmp_path, width=WIDTH, **shift) | fields
        return unida_jax.train(config | {"steps": STEPS, "weights": weights})

    if fields["method"] not in ("ovanet", "mlnet"):
        oscr = train({}, drift=0.8).result["oscr"]
        assert oscr < 20 if fields["method"] == "source_only" else oscr > 60
        return
    # These two align no domains, so they cannot undo a drift. They meet scatter instead, with and
    # without their terms on the target. The frozen weights are too gentle for so short a test.
    terms = {"open_entropy": 0.1, "mixup": 0.1, "consistency": 0.16, "neighbourhood": 0.5}
    both = terms, dict.fromkeys(terms, 0)
    adapted, idle = (train({"one_vs_all": 1} | x, scatter=0.6) for x in both)
    if fields["method"] == "mlnet":
        assert adapted.result["oscr"] > idle.result["oscr"] + 15
    else:  # OVANet's one term only sharpens its decisions, right or wrong.
        assert adapted.history[-1]["open_entropy"] < 0.9 * idle.history[-1]["open_entropy"]


def assert_it_learnt(run, fields):
    # Guessing gives 14% on known items. Rejecting all, or none, gives 0 on one side.
    assert run.result["known_accuracy"] > 70
    assert run.result["unknown_accuracy"] > 50
    assert run.result["auroc"] > 85
    uses_oracle = {"oracle", True} & {
        fields["options"].get(x) for x in ("weighting", "common_only")
    }
    assert run.result["oracle"] == bool(uses_oracle)


@pytest.mark.parametrize("fields", variants.OPTIONS)
def test_it_learns_under_each_option(fields, tmp_path):
    config = write_shift(tmp_path, width=WIDTH) | fields | {"steps": STEPS}
    assert_it_learnt(unida_jax.train(config), fields)


@pytest.mark.parametrize("fields", cases(variants.METHODS + variants.ADDONS))
def test_it_learns_compiles_once_resumes_and_judges_each_item_alone(fields, tmp_path):
    config = write_shift(tmp_path, width=WIDTH) | fields | {"horizon": STEPS}
    with recorded_pipelines() as pipelines:
        run = unida_jax.train(config | {"steps": STEPS}, tmp_path / "unbroken")
    assert_it_learnt(run, fields)

    (pipeline,) = pipelines
    programs = pipeline.programs.by_phase
    compilations = {phase: program._cache_size() for phase, program in programs.items()}
    assert compilations == dict.fromkeys(programs, 1)
    entered = collections.Counter(map(run.model.method.phase_at, range(run.step)))
    assert entered.keys() == programs.keys()

    unida_jax.train(config | {"steps": BREAK}, tmp_path / "resumed")
    resumed = unida_jax.train(config | {"steps": STEPS}, tmp_path / "resumed")
    assert_same_checkpoint(run.workdir, resumed.workdir)
    lines = (resumed.workdir / "metrics.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in lines] == run.history

    loaded, rows = unida_jax.load(run.workdir), make_shift(width=WIDTH)[2]
    together = loaded.predict(rows)
    assert together.csv_text().encode() == (run.workdir / "predictions.csv").read_bytes()
    for row in (0, 77, len(rows) - 1):
        alone = loaded.predict(rows[row : row + 1])
        assert alone.prediction[0] == together.prediction[row]
        np.testing.assert_allclose(alone.unknown_score[0], together.unknown_score[row], rtol=1e-5)
