"""The analyses of Extreme UniDA (Fang et al., 2024), by the numbers of its figures."""

from collections.abc import Iterator

from unida_jax.experiments.studies import features
from unida_jax.experiments.studies.design import Arm, Choices, Study
from unida_jax.reporting.points import Panel

WEIGHTINGS = ("entropy", "confidence", "energy", "distance")
TOLERANCE_RATIOS = {"lower": 2, "higher": 5}


def ratio(choices: Choices) -> Iterator[Arm]:
    """Figs. 1 and 6."""
    yield from choices.each_method(choices.classes.by_ratio(choices.values))


def noise_tolerance(choices: Choices) -> Iterator[Arm]:
    """Fig. 4: true weights flipped at a known rate, beside the rates that real weights have."""
    for level, wanted in TOLERANCE_RATIOS.items():
        ((x, split),) = choices.classes.by_ratio([wanted]).items()
        flipped, observed = (f"{kind} {level}: ratio {x:.3g}" for kind in ("flipped", "observed"))
        aligned = {"method": "partial_alignment", **split}
        yield Arm("source_only", None, {"method": "source_only", **split}, flipped)
        for rate in choices.values:
            oracle = {"options.weighting": "oracle", "options.flip_rate": rate}
            yield Arm("flipped weights", rate, aligned | oracle, flipped)
        for name in WEIGHTINGS:
            yield Arm("partial_alignment", name, aligned | {"options.weighting": name}, observed)


def ssl_classes(choices: Choices) -> Iterator[Arm]:
    """Fig. 5a."""
    for x, split in choices.classes.by_unknown(choices.values).items():
        for method in choices.methods:
            with_ssl = {"method": f"{method}+ssl", **split}
            yield Arm(method, x, {"method": method, **split})
            yield Arm(f"{method}+ssl on all classes", x, with_ssl)
            yield Arm(f"{method}+ssl on common ones", x, with_ssl | {"options.common_only": True})


def ssl_noise(choices: Choices) -> Iterator[Arm]:
    """Fig. 5b."""
    for series, addon in (("without SSL", ""), ("with SSL", "+ssl")):
        yield Arm(series, "uan", {"method": f"uan{addon}"})
        for name in WEIGHTINGS:
            fields = {"method": f"partial_alignment{addon}", "options.weighting": name}
            yield Arm(series, name, fields)


def alpha(choices: Choices) -> Iterator[Arm]:
    """Fig. 7."""
    for method in choices.methods:
        yield Arm(method, None, {"method": method})
        for weight in choices.values:
            yield Arm(f"{method}+ssl", weight, {"method": f"{method}+ssl", "weights.ssl": weight})


def spectrum(choices: Choices) -> Iterator[Arm]:
    """The diagnostic of the paper's later version."""
    yield Arm("before training", None, {"method": "source_only", "steps": 0})
    yield from choices.each_method({None: {}})


STUDIES = {
    "ratio": Study(
        "office31_extreme",
        ratio,
        [Panel("h_score", "Source-private classes per common class", log_x=True)],
        methods=("source_only", "uan", "uan+ssl", "uniot", "uniot+ssl"),
        values=(1 / 5, 1 / 3, 1, 3, 5),
    ),
    "noise_tolerance": Study(
        "office31_extreme",
        noise_tolerance,
        [
            panel
            for level in TOLERANCE_RATIOS
            for panel in (
                Panel("source_private_confusion", "Share of weights flipped", f"flipped {level}"),
                Panel("noise_rate", "Alignment weight", f"observed {level}"),
            )
        ],
        values=(0, 0.1, 0.2, 0.3, 0.4, 0.5),
    ),
    "ssl_classes": Study(
        "office31_general",
        ssl_classes,
        [Panel("h_score", "Target-private classes")],
        methods=("uan",),
        values=(0.2, 0.6, 1),
    ),
    "ssl_noise": Study("office31_extreme", ssl_noise, [Panel("noise_rate", "Alignment weight")]),
    "alpha": Study(
        "office31_extreme",
        alpha,
        [Panel("h_score", "Weight of the self-supervised loss, α")],
        methods=("uan",),
        values=(0.3, 0.4, 0.5, 0.6, 0.7),
    ),
    "spectrum": Study(
        "office31_extreme",
        spectrum,
        [Panel("effective_rank")],
        methods=("source_only", "uan", "uan+ssl", "uan+uniformity"),
        measure=features.singular_values,
        draw=features.draw_spectrum,
    ),
}
