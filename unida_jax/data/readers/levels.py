"""Which values are black and white in images of more than 8 bits, whose files do not say.

One window serves a whole domain, since brightness may be what tells its classes apart.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

PLAIN, INTEGERS, FLOATS, LIGHT_ON_CLEAR = range(4)
NAMES = {INTEGERS: "integers", FLOATS: "floats"}
Window = tuple[float, float]
Levels = Mapping[str, Window]
"""For each of `NAMES` that a domain has."""

_WHITES = (1, 2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
_FLAT = 0.26
"""Values that span no more of a window than this, as 10 bits do of 12, need one of their own."""


class Extent(NamedTuple):
    """An image's kind and, if that is one of `NAMES`, the range of nearly all its values."""

    kind: int = PLAIN
    low: float = 0.0
    high: float = 0.0


def fit_levels(source: Iterable[Extent], target: Iterable[Extent]) -> tuple[Levels, Levels]:
    """Each domain's levels. They share a window unless that would flatten one of them."""
    domains = list(source), list(target)
    found: tuple[dict[str, Window], ...] = {}, {}
    for kind, name in NAMES.items():
        ranges = [_range([x for x in domain if x.kind == kind]) for domain in domains]
        if present := [own for own in ranges if own]:
            low, high = _window(kind, min(x[0] for x in present), max(x[1] for x in present))
            for levels, own in zip(found, ranges, strict=True):
                is_flat = own and own[1] - own[0] <= _FLAT * (high - low)
                levels[name] = _window(kind, *own) if own and is_flat else (low, high)
    return found[0], found[1]


def window_of(extent: Extent, levels: Levels) -> Window:
    """That of the levels, unless the image lies far outside it, as one from another camera may."""
    if (name := NAMES.get(extent.kind, "")) in levels:
        low, high = levels[name]
        if 2 * low - high <= extent.low and extent.high <= 2 * high - low:
            return float(low), float(high)
    return _window(*extent)


def _range(extents: list[Extent]) -> Window | None:
    """Of all the images but a few that lie far from the rest."""
    if not extents:
        return None
    _, lows, highs = np.array(extents).T
    low, high = np.quantile(lows, 0.1, method="lower"), np.quantile(highs, 0.9, method="higher")
    reach = 3 * (high - low)
    return float(lows[lows >= low - reach].min()), float(highs[highs <= high + reach].max())


def _window(kind: int, low: float, high: float) -> Window:
    """A usual one, such as 12 bits or 0 to 1, if the values fill it well enough."""
    slack = 0.1 if kind == FLOATS else 0
    white = next((x for x in _WHITES if high <= (1 + slack) * x), 0)
    if white and low >= -0.1 * white and (high - low > 0.2 * white or high == low):
        return 0.0, float(white)
    return (float(low), float(high)) if high > low else (low - 1.0, low + 1.0)
