"""How an update differs from the state before it: whether it is one, and what to tell the user."""

import collections
import dataclasses
from pathlib import Path

from unida_jax.data.names import some
from unida_jax.data.task import Task
from unida_jax.runs.description import DataContent, RunDescription
from unida_jax.runs.ledger import Ledger, Listing

_FOLLOWS_THE_DATA = {*(x.name for x in dataclasses.fields(DataContent)), "classes", "batch_size"}


def is_update(run: RunDescription, earlier: RunDescription, task: Task, listed: Listing) -> bool:
    """Whether `run` is `earlier`, which took no training step, on data that has grown or shrunk.

    Data from another place with no item in common is another task. So are two wholly new sides.
    """
    changed = {line.partition(":")[0] for line in run.differences(earlier)}
    if not changed or changed - _FOLLOWS_THE_DATA or run.width != earlier.width:
        return False
    shares, stays = [], []
    for side in ("source", "target"):
        is_shared = not set(getattr(listed, side)).isdisjoint(getattr(task, side).digests)
        shares.append(is_shared or f"{side}_content" not in changed)
        places = {Path(getattr(x.config, side)).resolve() for x in (run, earlier)}
        stays.append(shares[-1] or len(places) == 1)
    trains = run.config.steps or earlier.config.steps
    return not trains and all(stays) and (any(shares) or not listed.target)


def describe_changes(
    run: RunDescription, now: Ledger, earlier: RunDescription, before: Ledger
) -> list[str]:
    """A sentence for each kind of change."""
    lines = []
    for side in ("source", "target"):
        old, new = (collections.Counter(getattr(x.listing, side)) for x in (before, now))
        if old and old != new:
            added, removed = (new - old).total(), (old - new).total()
            lines.append(f"The {side}'s items: {added:,} added, {removed:,} removed.")
    if run.data.source_labels != earlier.data.source_labels and not lines:
        lines.append("The source's labels have changed.")
    was, has = ({*x.classes, *y.amendments.new_classes} for x, y in ((earlier, before), (run, now)))
    for title, names in (("New classes", has - was), ("Classes that have gone", was - has)):
        lines += [f"{title}: {some(sorted(names))}."] if names else []

    if now.answers != before.answers:
        both = now.answers.keys() & before.answers.keys()
        replaced = [key for key in both if now.answers[key].label != before.answers[key].label]
        lines.append(
            f"Answers: {len(now.answers) - len(both):,} new, {len(replaced):,} replaced,"
            f" {len(before.answers) - len(both):,} withdrawn, {len(now.answers):,} in all."
        )
    said = dict(zip(before.listing.target, before.listing.predictions, strict=True))
    moves = collections.Counter(
        f"{said[key]} → {name}"
        for key, name in zip(now.listing.target, now.listing.predictions, strict=True)
        if said.get(key, name) != name
    )
    if said:
        largest = some((f"{move} ({count:,})" for move, count in moves.most_common()), 5)
        lines.append(f"Changed predictions: {moves.total():,}. {largest}".strip())
    return lines
