"""How far to trust a run, and why. No target label is read."""

from collections.abc import Sequence
from typing import Literal

from unida_jax.data.names import some
from unida_jax.evaluation.predictions import Predictions
from unida_jax.evaluation.result import SpotCheck, Verdict

FEWEST_ITEMS = 20
"""A smaller target shows too little of its domain."""
NOTHING_SHARED = 0.06
"""The share of the target with a class below which those few may all be accidents."""
GOOD, POOR = 90, 75
"""Estimated accuracies."""

HEADLINES = {
    "high": "These labels can be trusted.",
    "medium": "Check a sample of these labels before you use them.",
    "low": "Do not rely on these labels.",
}


def judge(
    predictions: Predictions,
    calibrated: bool,
    confused: Sequence[tuple[str, str]],
    check: SpotCheck | None = None,
) -> Verdict:
    """The verdict on a target's predictions.

    Args:
        calibrated: Whether the confidences were fitted for this kind of features.
        confused: The pairs of source classes that the features do not tell apart.
        check: What a person found on a random sample.
    """
    size, accepted = len(predictions), int((~predictions.rejected).sum())
    judged = ~predictions.answered | predictions.answered.all()
    estimate = float(100 * predictions.confidence[judged].mean(dtype=float))
    muddled = {name for pair in confused for name in pair}
    grave: list[str] = []
    mild: list[str] = []
    notes: list[str] = []
    if size < FEWEST_ITEMS:
        grave.append(
            f"The target is too small to judge: it has {size} item{'s' if size > 1 else ''}, and"
            f" at least {FEWEST_ITEMS} are needed."
        )
    elif accepted < NOTHING_SHARED * size:
        grave.append(
            f"The two domains seem to share no class: {accepted:,} of {size:,} items got one."
            " Check that the source and the target are the ones that you meant."
        )
    if confused:
        pairs = some((f"{first} and {second}" for first, second in confused), 5)
        (grave if 2 * len(muddled) >= len(predictions.classes) else mild).append(
            f"The features cannot tell some of the source's own classes apart: {pairs}. Merge such"
            " classes, check their labels, or try another backbone."
        )
    if check:
        found = (
            f"Your spot check of {check['answered']} items found {check['accuracy']:.0f}% right,"
            f" so between {check['low']:.0f}% and {check['high']:.0f}% are."
        )
        is_belied = check["high"] < estimate
        if check["accuracy"] < POOR:
            grave.append(found)
        else:
            (mild if is_belied or check["accuracy"] < GOOD else notes).append(found)

    trust: Literal["high", "medium", "low"] = "high"
    if grave or estimate < POOR:
        trust = "low"
    elif mild or estimate < GOOD or not calibrated:
        trust = "medium"
    rough = not calibrated or size < FEWEST_ITEMS
    expectation = f"About {min(estimate, 99):.0f}% of the predictions are expected to be right"
    if not calibrated:
        expectation += "; that is a rough estimate, not calibrated for these features and method"
    elif rough:
        expectation += "; with so few items that is a rough estimate"
    return {
        "estimated_accuracy": estimate,
        "estimate_is_rough": rough,
        "trust": trust,
        "verdict": " ".join([HEADLINES[trust], *grave, *mild, *notes, f"{expectation}."]),
        "confused_classes": [list(pair) for pair in confused],
    }
