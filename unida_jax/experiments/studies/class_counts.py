"""The splits along which studies vary a config's classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ml_collections import ConfigDict

from unida_jax.config import get_config
from unida_jax.data.benchmarks.catalogue import get_benchmark
from unida_jax.data.splits import ClassSplit
from unida_jax.errors import UserError
from unida_jax.runs.request import Request

# Source and target-private classes, chosen so that the ratios 1/5, 1/3, 1, 2, 3 and 5 are exact.
RATIO_CLASSES = {"office31": (24, 7), "officehome": (60, 5), "domainnet": (300, 45)}

Fields = dict[str, int | None]


@dataclass(frozen=True)
class ClassCounts:
    """The classes of a config's task. The data is read only if no benchmark names them."""

    config: ConfigDict

    def by_ratio(self, ratios: Sequence[float]) -> dict[float, Fields]:
        """The nearest splits with a fixed number of source classes, by their own ratios."""
        own = self._own
        usual = len(own.source_classes), len(own.target_private)
        source, unknown = RATIO_CLASSES.get(Request.of(self.config)["benchmark"], usual)
        shared, _, target_only = self._available
        if not unknown:
            raise UserError(
                "This study needs unknown classes in the target. Hold some out of the source with "
                "--config.split.common=N --config.split.target_private=M."
            )
        most = min(source - 1, shared - max(0, unknown - target_only))
        counts = [max(1, min(round(source / (1 + ratio)), most)) for ratio in ratios]
        return {(source - n) / n: _fields(n, source - n, unknown) for n in counts}

    def by_unknown(self, shares: Sequence[float]) -> dict[int, Fields]:
        """The config's split with these shares of the spare classes as unknown, by their number."""
        common, private = len(self._own.common), len(self._own.source_private)
        shared, source_only, target_only = self._available
        spare = target_only + shared - common - max(0, private - source_only)
        if spare < 2 or max(shares) > 1:
            raise UserError(
                f"This study takes shares, up to 1, of the classes that the source leaves out, of "
                f"which there are {spare}. It needs at least two: lower split.common or "
                "split.source_private."
            )
        counts = [max(1, round(share * spare)) for share in shares]
        # Asking for "the rest" avoids VisDA's open split, which has other known classes.
        rest = spare if self.config.benchmark else None
        return {n: _fields(common, private, None if n == rest else n) for n in counts}

    @cached_property
    def _own(self) -> ClassSplit:
        return _split(self.config)

    @cached_property
    def _available(self) -> tuple[int, int, int]:
        """How many classes both domains have, the source alone, and the target alone."""
        whole = _split(get_config(self.config, **_fields(None, None, None)))
        return len(whole.common), len(whole.source_private), len(whole.target_private)


def _split(config: ConfigDict) -> ClassSplit:
    if config.benchmark:
        return get_benchmark(config.benchmark).class_split(Request.of(config).split)
    return Request.of(config).task_spec.load().split


def _fields(common: int | None, source_private: int | None, target_private: int | None) -> Fields:
    return {
        "split.common": common,
        "split.source_private": source_private,
        "split.target_private": target_private,
    }
