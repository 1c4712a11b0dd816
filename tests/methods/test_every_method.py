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
QUICK = ("cluster_matching", "ovanet", "mlnet", "dance+uniformity")
CASES = [
    pytest.param(*x.values, id=x.id, marks=() if x.id in QUICK else pytest.mark.slow)
    for x in variants.ALL
]


@pytest.mark.parametrize("fields", CASES)
def test_it_learns_compiles_once_resumes_and_judges_each_item_alone(fields, tmp_path):
    config = write_shift(tmp_path, width=WIDTH) | fields | {"horizon": STEPS}
    with recorded_pipelines() as pipelines:
        run = unida_jax.train(config | {"steps": STEPS}, tmp_path / "unbroken")

    # Guessing gives 14% on known items. Rejecting all, or none, gives 0 on one side.
    assert run.result["known_accuracy"] > 70
    assert run.result["unknown_accuracy"] > 50
    assert run.result["auroc"] > 85
    uses_oracle = {"oracle", True} & {
        fields["options"].get(x) for x in ("weighting", "common_only")
    }
    assert run.result["oracle"] == bool(uses_oracle)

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
