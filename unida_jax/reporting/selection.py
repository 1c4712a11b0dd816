"""Picks one setting of each method from a table's rows, without target labels."""

import collections
import logging
import statistics
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from unida_jax.config import Fields
from unida_jax.evaluation.validators import REFEREE, VALIDATORS, Ballot
from unida_jax.reporting.display import Metric, method_name
from unida_jax.reporting.records import Record
from unida_jax.reporting.table_rows import listed
from unida_jax.runs.folder import RunFolder

logger = logging.getLogger(__name__)


class Choice(NamedTuple):
    """The runs of one row, and the settings that set it apart from the others."""

    records: Sequence[Record]
    settings: Fields
    chosen_by: str = ""
    is_oracles: bool = False

    @property
    def trials(self) -> dict[Hashable, Record]:
        """The finished runs, under keys that another setting's runs on the same items share."""
        return {(_items(x), x.run.config.seed): x for x in self.records if x.result}


def choose(
    rows: Sequence[Choice], validator: str, oracle: Metric | None
) -> tuple[list[Choice], list[str]]:
    """The rows that remain, and notes that say how they were chosen.

    Each method gets the one setting that the validator rates best on average over tasks and seeds.

    Args:
        oracle: Also keeps the setting that is truly best by this metric.
    """
    pools = collections.defaultdict(list)
    for place, row in enumerate(rows):
        pools[_protocol(row.records[0], place)].append(row)
    referees = _referees(rows) if validator == "refereed" else []
    kept, notes = [], []
    for pool in pools.values():
        trials = max((row.trials for row in pool), key=len).keys()
        rivals = [row for row in pool if row.trials.keys() == trials]
        name = method_name(pool[0].records[0].run.config.method)
        if len(rivals) < len(pool):
            notes.append(
                f"{name}: {len(pool) - len(rivals)} of {len(pool)} settings were left out, since "
                "their finished runs are not on the same tasks, seeds and data as the others'."
            )
        if len(rivals) == 1 or not trials:
            kept += rivals
            continue
        ratings = _ratings(rivals, validator, referees)
        first, second, *_ = np.argsort(-ratings, kind="stable")
        kept.append(rivals[first]._replace(chosen_by=validator))
        notes.append(
            f"{name}: the best of {len(rivals)} settings is rated {ratings[first]:.1f}, and the "
            f"next ({listed(rivals[second].settings)}) is rated {ratings[second]:.1f}."
        )
        if ratings[first] == ratings[second]:
            notes[-1] += " That is a tie, so the choice between them is arbitrary."
        logger.info("%s: a run of the chosen setting is %s.", name, kept[-1].records[0].folder)
        if oracle and (best := _truly_best(rivals, oracle)):
            kept.append(best._replace(chosen_by="oracle", is_oracles=True))

    how = f"Settings were chosen without target labels, by {VALIDATORS[validator].description}"
    if any(row.chosen_by for row in kept):
        notes.insert(0, f"{how} (validator: {validator}), averaged over tasks and seeds.")
    else:
        notes.insert(0, "No method has several settings to choose from.")
    if any(row.is_oracles for row in kept):
        notes.append("Oracle: the setting that scores best, chosen with the target's labels.")
    return kept, notes


def _protocol(record: Record, place: int) -> Hashable:
    """Rows compete if this is equal. One that has seen target labels competes with none."""
    config, saw_labels = record.run.config, record.run.oracle or record.answered
    return config.method, config.split.seed, config.label_noise, place if saw_labels else None


def _ratings(
    rivals: Sequence[Choice], validator: str, referees: Sequence[Record]
) -> Float[np.ndarray, " rivals"]:
    trials, ratings = [row.trials for row in rivals], []
    for key, record in trials[0].items():
        referee = next((_ballot(x) for x in referees if _items(x) == _items(record)), None)
        ratings.append(VALIDATORS[validator].rate([_ballot(x[key]) for x in trials], referee))
    return np.mean(ratings, axis=0)


def _referees(rows: Sequence[Choice]) -> list[Record]:
    """Those nearest to the default setting come first."""
    records = (x for row in rows for x in row.trials.values() if x.run.config.method == REFEREE)
    return sorted((x for x in records if not x.answered), key=lambda x: len(x.run.departures))


def _items(record: Record) -> Hashable:
    """Equal for runs whose predictions line up, row by row and class by class."""
    return record.task, record.resolved["data"], record.run.target_listing


def _ballot(record: Record) -> Ballot:
    ballot = RunFolder(record.folder).settled().ballot(record.run.data.target_size)
    return ballot._replace(is_relative=record.run.config.threshold_rule == "relative")


def _truly_best(rivals: Sequence[Choice], metric: Metric) -> Choice | None:
    merits = []
    for row in rivals:
        results: list[Mapping[str, Any]] = [x.result or {} for x in row.trials.values()]
        if metric.sign and all(result.get(metric.name) is not None for result in results):
            merits.append((metric.sign * statistics.fmean(x[metric.name] for x in results), row))
    return max(merits, key=lambda pair: pair[0])[1] if merits else None
