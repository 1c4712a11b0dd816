"""A result in a few lines of text."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from unida_jax.data.names import some
from unida_jax.evaluation.result import Cut

HEADLINES = {
    "h_score": ("H-score", "Harmonic mean of known and unknown accuracy"),
    "known_accuracy": ("Known accuracy", "Accepted with the right class; mean over classes"),
    "unknown_accuracy": ("Unknown accuracy", "Items of no source class that were rejected"),
    "balance_h_score": ("Balance H-score", "The H-score, weighted by the numbers of items"),
    "auroc": ("AUROC", "How well the unknown score ranks, at any threshold"),
}
"""The title and meaning of the scores that every summary shows."""


def summary(result: Mapping[str, Any]) -> list[str]:
    """What was called unknown, any scores, and the verdict."""
    oracle = " (oracle: training read target labels)" if result["oracle"] else ""
    step = f", step {result['step']}" if result["step"] else ""
    unknown = round(result["items"] * result["rejected"] / 100)
    lines = [
        f"{result['method']}{oracle}{step}: {unknown:,} of {result['items']:,} items called "
        f"unknown ({result['rejected']:.1f}%)"
    ]
    if answers := result.get("answers"):
        lines.append(f"Answered by you, and left out of the scores: {answers:,}.")
    for name, (title, _) in HEADLINES.items():
        if result[name] is not None:
            lines.append(f"{title:<18}{result[name]:6.2f}")
    if names := list(dict.fromkeys(result.get("suggested_names", {}).values())):
        lines.append(f"The unknown items may include: {some(names, 8)}.")
    return lines + textwrap.wrap(result.get("verdict", ""), 100, break_on_hyphens=False)


def trade_off_table(cuts: Sequence[Cut]) -> list[str]:
    """A line for each level of confidence."""
    lines = ["Confidence from  Coverage  Expected precision  Precision"]
    for cut in cuts:
        shares = cut["coverage"], cut["expected"], cut["precision"]
        kept, expected, found = ("-" if x is None else f"{x:.1f}" for x in shares)
        lines.append(f"{cut['min_confidence']:>15g}{kept:>10}{expected:>20}{found:>11}")
    return lines
