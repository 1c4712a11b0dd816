import json

import numpy as np
import pytest

from unida_jax.cli import main


@pytest.mark.slow
def test_the_quick_start_clearly_learns(tmp_path):
    main(["train", "--config=quickstart", f"--workdir={tmp_path}"])
    result = json.loads((tmp_path / "result.json").read_text())
    # Guessing among the eight source classes and "unknown" gives 11% on each side.
    assert min(result["known_accuracy"], result["unknown_accuracy"]) > 45
    rows = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    losses = [row["classification"] for row in rows]
    assert np.mean(losses[-50:]) < np.mean(losses[:10]) / 5
