"""What the report's script works on: the items, the questions and the pictures, within a size."""

import json
import os
import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np

from unida_jax.data.names import UNKNOWN
from unida_jax.data.task import Task
from unida_jax.hashing import digest
from unida_jax.reporting.source_sample import ClassSample
from unida_jax.reporting.thumbnails import LARGE, SMALL, thumbnails
from unida_jax.runs.review import Review
from unida_jax.runs.run import Run

ITEM_BYTES, EXAMPLE_BYTES, ALL_BYTES = 10_000_000, 4_000_000, 27_000_000
EXAMPLES, CANDIDATES = 3, 3


def page_data(run: Run, task: Task, samples: Sequence[ClassSample]) -> dict[str, Any]:
    """Plain JSON. Items are numbered by their place in its columns, least confident first."""
    review, config = run.review, run.description.config
    assert review
    found, target = review.predictions, task.target
    asked, folder = [*review.questions, *review.spot_check], _shared_folder(target.paths)
    wanted = _by_need(review)
    sizes = np.cumsum([len(json.dumps(target.paths[row][len(folder) :])) + 45 for row in wanted])
    kept = np.array(wanted[: np.searchsorted(sizes, ITEM_BYTES)])
    rows = kept[np.argsort(found.confidence[kept], kind="stable")]
    places = {row: place for place, row in enumerate(rows.tolist())}

    typical = [sample.typical(EXAMPLES) for sample in samples]
    in_turn = [own[turn] for turn in range(EXAMPLES) for own in typical if own[turn:]]
    examples = thumbnails(task.source, in_turn, SMALL, EXAMPLE_BYTES)
    pictures = thumbnails(target, asked, LARGE, ALL_BYTES)
    used = sizes[len(kept) - 1] + sum(map(len, [*examples.values(), *pictures.values()]))
    pictures |= thumbnails(target, kept[len(asked) :].tolist(), SMALL, ALL_BYTES - used)

    likeliest = np.argsort(-found.probabilities[asked, :-1], axis=1)[:, :CANDIDATES]
    command = ["unida", "adapt", config.source, config.target]
    command += [f"--workdir={run.workdir.absolute() if run.workdir else 'RUN'}"]
    command += ["--config=YOUR_FILE.py"] if run.description.code else []
    return {
        "store": digest(*command)[:16],
        "command": shlex.join([*command, "--labels=answers.csv"]),
        "names": [*found.classes, UNKNOWN],
        "examples": [[examples[row] for row in own if row in examples] for own in typical],
        "folder": folder,
        "path": [target.paths[row][len(folder) :] for row in places],
        "key": [target.digests[row][:12] for row in places],
        "label": found.label[rows].tolist(),
        "confidence": (100 * found.confidence[rows]).round().clip(0, 99).astype(int).tolist(),
        "group": None if found.group is None else found.group[rows].tolist(),
        "truth": None if task.target_labels is None else task.target_labels[rows].tolist(),
        "picture": [pictures.get(row, 0) for row in places] if pictures else None,
        "answered": np.flatnonzero(found.answered[rows]).tolist(),
        "suggestions": found.suggested_names,
        "questions": [places[row] for row in review.questions],
        "spotCheck": [places[row] for row in review.spot_check],
        "candidates": {places[row]: x for row, x in zip(asked, likeliest.tolist(), strict=True)},
    }


def _by_need(review: Review) -> list[int]:
    """The questions; then each class and group in turn gives its next least confident item."""
    found = review.predictions
    shelves = found.label + found.rejected * (0 if found.group is None else found.group)
    order = np.lexsort((found.confidence, shelves))
    turns = np.arange(len(order)) - np.searchsorted(shelves[order], shelves[order])
    # A shelf is recognised by its surest items, so the last few come early too.
    from_last = np.searchsorted(shelves[order], shelves[order], "right") - np.arange(len(order))
    rest = order[np.argsort(np.where(from_last <= 4, from_last, turns), kind="stable")]
    return [*dict.fromkeys([*review.questions, *review.spot_check, *rest.tolist()])]


def _shared_folder(paths: Sequence[str]) -> str:
    prefix = os.path.commonprefix(list(paths))  # noqa: RUF071
    return prefix[: prefix.replace("\\", "/").rfind("/") + 1]
