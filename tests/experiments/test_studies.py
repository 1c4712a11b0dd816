import csv
import json

import numpy as np
import pytest
from PIL import Image

import unida_jax
from tests.inspection import SMALL_IMAGES
from tests.synthetic import make_shift, write_shift
from unida_jax import UserError
from unida_jax.cli import main
from unida_jax.data.task import task_from_arrays
from unida_jax.experiments.studies import SUMMARIES, runner
from unida_jax.experiments.studies.class_counts import ClassCounts
from unida_jax.experiments.studies.design import Choices
from unida_jax.reporting.points import Panel
from unida_jax.runs.planning import Planner

pytestmark = pytest.mark.usefixtures("quick_compilation")


@pytest.fixture
def config(tmp_path):
    return write_shift(tmp_path, per_class=10) | {"steps": 20, "batch_size": 8}


def counts(splits):
    return [tuple(fields.values()) for fields in splits.values()]


def test_help_lists_every_study():
    assert SUMMARIES.keys() == {"toy", *runner.STUDIES}


def test_the_ratios_keep_the_source_and_the_unknown_classes_fixed(config):
    ratios = runner.STUDIES["ratio"].values
    office = ClassCounts(unida_jax.get_config("office31_extreme")).by_ratio(ratios)
    assert counts(office) == [(n, 24 - n, 7) for n in (20, 18, 12, 6, 4)]
    assert list(office) == pytest.approx(ratios)
    domainnet = ClassCounts(unida_jax.get_config("domainnet_general")).by_ratio(ratios)
    assert counts(domainnet) == [(n, 300 - n, 45) for n in (250, 225, 150, 75, 50)]
    # Only four of these six source classes are in the target.
    own = ClassCounts(unida_jax.get_config(config)).by_ratio(ratios)
    assert counts(own) == [(n, 6 - n, 2) for n in (4, 3, 2, 1)]


@pytest.mark.parametrize("name", runner.STUDIES)
@pytest.mark.parametrize("benchmark", ["office31", "officehome", "visda", "domainnet"])
def test_every_arm_is_a_distinct_valid_run_on_every_benchmark(name, benchmark):
    design, base = runner.STUDIES[name], unida_jax.get_config(f"{benchmark}_general")
    arms = list(design.arms(Choices(design.methods, design.values, ClassCounts(base))))
    jobs = [job for arm in arms for job in runner._jobs(arm, base, [("a", "b")], [0])]
    task = task_from_arrays(*make_shift()[:3])
    plans = [Planner().plan(job.request, task) for job in jobs]
    assert len({repr(plan.description.settings) for plan in plans}) == len(arms) > 0
    assert not any(plan.ignored for plan in plans)


def test_the_command_writes_each_runs_numbers_and_a_figure(config, tmp_path, capsys):
    flags = [f"--config.{name}={value}" for name, value in config.items()]
    command = ["study", "ratio", "--config=adapt", *flags, f"--workdir={tmp_path / 'study'}"]
    main([*command, "--methods=source_only", "--values=1/2,2", "--seeds=0,1"])
    with (tmp_path / "study/ratio.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["x"], row["seed"]) for row in rows] == [
        (x, s) for x in ("0.5", "2.0") for s in "01"
    ]
    for row in rows:
        result = json.loads((tmp_path / "study" / row["run"] / "result.json").read_text())
        assert float(row["h_score"]) == result["h_score"]
        assert len(result["class_recall"]) == 6 / (1 + float(row["x"]))
    scores = [float(row["h_score"]) for row in rows[:2]]
    assert f"| {np.mean(scores):.1f} ± {np.std(scores, ddof=1):.1f} |" in capsys.readouterr().out
    assert (tmp_path / "study/ratio.pdf").read_bytes().startswith(b"%PDF")
    assert Image.open(tmp_path / "study/ratio.png").width > 600


def test_tasks_are_averaged_before_seeds():
    rows = [
        {"series": "a", "x": 1, "seed": seed, "h_score": score}
        for seed, score in [(0, 10), (0, 90), (1, 20), (1, 80)]
    ]
    assert str(Panel("h_score").points(rows)["a"][1]) == "50.0 ± 0.0"


@pytest.mark.slow
def test_in_the_toy_self_supervision_keeps_the_target_on_its_axis(tmp_path):
    found = unida_jax.study("toy", tmp_path)
    angles = Panel("target_angle").points(found.rows)
    assert (
        max(angles["data"][0].mean, angles["+ SimSiam"][0].mean) < 3 < angles["source loss"][0].mean
    )
    assert len(found.figure.axes) == 8 and all(path.exists() for path in found.files)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("ration", {}, "Choose from: toy, ratio"),
        ("toy", {}, "takes only --seeds"),
        ("ablation", {"methods": ["uan"]}, "fixes its own methods"),
        ("alpha", {"values": ["half"]}, "such as 0.5 or 1/3, not 'half'"),
        ("label_noise", {"values": [0, 2]}, "label_noise must be from 0 to 1"),
        ("unknown_classes", {"values": [5]}, "shares, up to 1"),
        (
            "ratio",
            {"split.common": 4, "split.target_private": 0, "split.source_private": 2},
            "needs unknown",
        ),
        ("ratio", {"target": "bare.npz"}, "has no labels"),
    ],
)
def test_a_mistake_is_named_before_any_run(name, arguments, message, config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("bare.npz", features=make_shift()[2])
    with pytest.raises(UserError, match=message):
        unida_jax.study(name, "study", config, **arguments)
    assert not (tmp_path / "study").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(runner.STUDIES.keys() - {"ratio"}))
def test_every_study_runs(name, config, tmp_path):
    design = runner.STUDIES[name]
    found = unida_jax.study(
        name, tmp_path, config, methods=design.methods[:1], values=design.values[-1:]
    )
    assert all(panel.points(found.rows) for panel in design.panels)
    assert ("oracle" in found.summary) == (name in ("noise_tolerance", "ssl_classes"))
    if name == "noisy_pairs":
        # Half of the pairs are corrupted. Under InfoNCE they cost more than the clean half.
        infonce, *soft = (row["noisy_loss_share"] for row in found.rows)
        assert 0 < min(soft) < 50 < infonce < 100
    if name == "spectrum":
        assert all(1 < row["effective_rank"] <= 32 for row in found.rows)
    if name == "noise_tolerance":
        flipped = [row["noise_rate"] for row in found.rows if "oracle" in row["series"]]
        assert flipped == pytest.approx([50, 50], abs=10)


@pytest.mark.slow
def test_a_study_of_features_reads_a_fine_tuned_backbone(tmp_path, shallow_network):
    found = unida_jax.study("spectrum", tmp_path, SMALL_IMAGES, methods="source_only", steps=10)
    (before,), (after,) = (x.values() for x in Panel("effective_rank").points(found.rows).values())
    assert before.mean != after.mean
