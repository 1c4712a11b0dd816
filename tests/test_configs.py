"""Every benchmark's config, on a generated miniature with the real class names and layout."""

import json
import re
import statistics

import pytest

import unida_jax
from tests.miniatures import write_miniature
from unida_jax.cli import main
from unida_jax.config import shipped_configs
from unida_jax.data.benchmarks.catalogue import BENCHMARKS
from unida_jax.reporting.published import published_rows
from unida_jax.runs.planning import Planner
from unida_jax.runs.request import Request

NAMES = [name for name in shipped_configs() if name.partition("_")[0] in BENCHMARKS]
WHOLE = ("office31_general", "officehome_extreme")
"""The others share these methods, so theirs is only planned, and a cheaper one is trained."""
CHEAP = {"backbone": "tiny", "image_size": 16, "precision": "float32", "batch_size": 8, "steps": 2}


def test_every_split_has_a_config():
    benchmarks = [benchmark for benchmark in BENCHMARKS.values() if benchmark.name != "digits"]
    assert set(NAMES) == {f"{b.name}_{split}" for b in benchmarks for split in b.splits}


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_gives_the_command_and_the_published_score(name):
    text = " ".join(shipped_configs()[name].read_text("utf-8").split('"""')[1].split())
    config = unida_jax.get_config(name)
    counts = [config.split[role] for role in ("common", "source_private", "target_private")]
    assert f"unida train --config={name} " in text
    assert "{} common, {} source-private and {} target-private".format(*counts) in text
    rows = [row for row in published_rows(*name.split("_")) if row.method.lower() == config.method]
    assert bool(rows) == bool(re.search(r"H-score of \d", text))
    for row in rows:
        assert f"H-score of {row.scores[config.source, config.target]} for {row.method}" in text
        assert "{} paper ({})".format(*row.citation.split(" paper, ")) in text
        assert len(row.scores) == 1 or f"{statistics.fmean(row.scores.values()):.1f}" in text


@pytest.mark.slow
@pytest.mark.usefixtures("quick_compilation", "shallow_network")
@pytest.mark.parametrize("name", NAMES)
def test_it_trains_and_evaluates(name, tmp_path, capsys):
    config, run = unida_jax.get_config(name), tmp_path / "run"
    write_miniature(config.benchmark, tmp_path, domains=[config.source, config.target])
    fields = CHEAP | {"data_dir": tmp_path}
    assert not Planner().plan(Request.of(config, **fields)).ignored
    if name not in WHOLE:
        fields |= {"method": "source_only", "frozen": True}
    flags = [f"--config.{field}={x}" for field, x in fields.items()]
    main(["train", f"--config={name}", f"--workdir={run}", *flags])
    capsys.readouterr()

    main(["evaluate", str(run), "--json"])
    result = json.loads(capsys.readouterr().out)
    assert result == json.loads((run / "result.json").read_text())
    assert result["items"] == 2 * (config.split.common + config.split.target_private)
    assert result["step"] == 2 and 0 <= result["h_score"] <= 100
    benchmark = BENCHMARKS[config.benchmark]
    common = benchmark.class_split(benchmark.splits[name.partition("_")[2]]).common
    assert result["class_recall"].keys() == set(common) - {"t-shirt"}
    assert '"picture":["' in (run / "report.html").read_text("utf-8")
