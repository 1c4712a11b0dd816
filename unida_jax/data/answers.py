"""A person's answers about target items: reading them, and finding the items that they mean."""

import collections
import logging
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from unida_jax import files
from unida_jax.data.domain import Domain
from unida_jax.data.names import (
    UNKNOWN,
    label_text,
    match_names,
    name_key,
    near_miss,
    some,
    sort_names,
)
from unida_jax.data.readers.list_syntax import parse_list
from unida_jax.errors import UserError

logger = logging.getLogger(__name__)

WITHDRAWN = "?"
"""The label that takes an earlier answer back."""


class Answer(NamedTuple):
    """An item's path and its label: a source class, "unknown" or a new name."""

    path: str
    label: str


Answers = Mapping[str, Answer]
"""By the digest of each item's content, so that an answer follows a file that is renamed."""


def read_answers(labels: Any) -> list[Answer]:
    """From a CSV file, a mapping of paths to labels, a data frame or a list of those."""
    if labels is None:
        return []
    if isinstance(labels, str | os.PathLike):
        if found := filled_in(Path(labels).expanduser()):
            return found
        raise UserError(
            f"{labels} holds no answers. Write them in a column named `label`, beside `path`."
        )
    if hasattr(labels, "columns"):
        if not {"path", "label"} <= set(labels.columns):
            raise UserError("A data frame of answers needs the columns `path` and `label`.")
        pairs = zip(labels["path"], labels["label"], strict=True)
    elif hasattr(labels, "items"):
        pairs = labels.items()
    elif isinstance(labels, list | tuple):
        return [answer for part in labels for answer in read_answers(part)]
    else:
        raise UserError("Give the answers as a CSV file, or as a dictionary from path to label.")
    answers = (Answer(str(path), label_text(label).strip()) for path, label in pairs)
    return [answer for answer in answers if answer.label]


def filled_in(file: Path) -> list[Answer]:
    """The rows of a file that have a label."""
    return [Answer(*map(files.unguarded, row)) for row in parse_list(file) if row[1]]


def settle_answers(
    given: Sequence[Answer],
    target: Domain,
    classes: Sequence[str],
    earlier: Answers,
    listed: Mapping[str, str],
) -> dict[str, Answer]:
    """All of a run's answers, in one spelling for each class. A given one replaces an earlier one.

    Args:
        earlier: The answers that the run already has.
        listed: The digest that each path had when the run last listed its target.
    """
    if not (given or earlier):
        return {}
    spelled = _spellings([x.label for x in (*earlier.values(), *given)], classes)
    settled = {key: Answer(x.path, spelled[x.label]) for key, x in earlier.items()}
    given = [Answer(path, spelled[label]) for path, label in given]
    rows = _find_items([answer.path for answer in given], target.paths)
    repeated = _of_moved_items(given, rows, target, settled)

    chosen: dict[str, Answer] = {}
    strays, shifted, clashes = [], [], []
    for answer in (answer for answer in given if answer not in repeated):
        if (row := rows.get(answer.path)) is None:
            # It was answered, and then removed from the target.
            strays += [] if answer.path in listed else [answer.path]
            continue
        key = target.digests[row]
        if listed.get(target.paths[row], key) != key:
            shifted.append(answer.path)
        if (first := chosen.setdefault(key, answer)).label != answer.label:
            twin = "" if first.path == answer.path else f"{answer.path}, the same item, is "
            clashes.append(f"{first.path} is {first.label!r} and {twin}{answer.label!r}")
    if strays:
        raise UserError(
            f"These answers name no item of {target.name}: {some(dict.fromkeys(strays))}. Use the "
            f"paths of predictions.csv, such as {target.paths[0]}."
        )
    if shifted:
        raise UserError(
            f"The items at {some(shifted)} have changed since the run listed them, so their "
            "answers could mean the old ones or the new. Adapt without these answers first."
        )
    if clashes:
        raise UserError(f"These answers contradict each other: {some(clashes)}. Keep one of each.")
    known = [*classes, *new_classes(settled.values(), classes)]
    _point_out_near_misses(new_classes(chosen.values(), [*known, WITHDRAWN]), known)
    # An answer that is only repeated under another spelling of its path is no change.
    chosen = {
        key: x for key, x in chosen.items() if key not in settled or settled[key].label != x.label
    }
    return {key: x for key, x in sorted((settled | chosen).items()) if x.label != WITHDRAWN}


def new_classes(answers: Iterable[Answer], classes: Sequence[str]) -> tuple[str, ...]:
    """The answers' names that are not among `classes`."""
    return tuple(sort_names({answer.label for answer in answers} - {*classes, UNKNOWN}))


def _point_out_near_misses(names: Sequence[str], known: Sequence[str]) -> None:
    for place, name in enumerate(names[:1000]):
        if close := near_miss(name, [*known, UNKNOWN, *names[:place]], cutoff=0.65):
            logger.warning(
                "The answer %r makes a new class. If you meant %r, correct it.", name, close
            )


def _spellings(labels: Sequence[str], classes: Sequence[str]) -> dict[str, str]:
    """A class's own spelling, or else the first one that the answers use."""
    first = {name_key(label): label for label in reversed(labels)} | {"-1": UNKNOWN}
    matches = match_names(labels, [*classes, UNKNOWN])
    return {label: matches.get(label, first[name_key(label)]) for label in labels}


def _find_items(wanted: Sequence[str], paths: Sequence[str]) -> dict[str, int]:
    """The item that each path names: as it is listed, or else by the end that both share."""
    exact = {path: row for row, path in enumerate(paths)}
    rows = {path: exact[path] for path in wanted if path in exact}
    if not (rest := [path for path in wanted if path not in exact]):
        return rows
    by_name = collections.defaultdict(list)
    for row, parts in enumerate(map(_parts, paths)):
        by_name[parts[-1]].append((row, parts))
    for path in rest:
        own = _parts(path)
        fits = [(n, x) for n, x in by_name[own[-1]] if x[-len(own) :] == own[-len(x) :]]
        if len(fits := [fit for fit in fits if fit[1] == own] or fits) > 1:
            raise UserError(
                f"The answer for {path} could mean any of {some(paths[n] for n, _ in fits)}. Give "
                "more of its path."
            )
        if fits:
            rows[path] = fits[0][0]
    return rows


def _parts(path: str) -> list[str]:
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..", "~")] or [""]


def _of_moved_items(
    given: Sequence[Answer], rows: Mapping[str, int], target: Domain, earlier: Answers
) -> set[Answer]:
    """The given answers that repeat earlier ones whose items have gone or taken another path.

    An old file may be passed again after rows have shifted. One answer that agrees with an old one
    may be chance, so most of those that moved must be repeated.
    """
    at_path = dict(zip(target.paths, target.digests, strict=True))
    at_path |= {path: target.digests[row] for path, row in rows.items()}
    moved = {x for key, x in earlier.items() if at_path.get(x.path, key) != key}
    repeated = moved & set(given)
    gone = {x for x in earlier.values() if x.path not in rows}
    return gone | (repeated if 2 * len(repeated) > len(moved) else set())
