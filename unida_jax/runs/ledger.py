"""checkpoints/review.npz: a run's answers, and what its next update needs to know of this state."""

import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from flax import traverse_util

from unida_jax.data.answers import Answer, Answers
from unida_jax.errors import UserError
from unida_jax.evaluation.result import SpotCheck
from unida_jax.methods.review.amendments import Amendments
from unida_jax.runs.folder import CHECKPOINTS, PREVIOUS, RunFolder, unreadable
from unida_jax.training.regrouping import Groups
from unida_jax.training.teaching import Row

FILE = "review.npz"


class Listing(NamedTuple):
    """A run's items by their digests, and what it called the target's."""

    source: Sequence[str] = ()
    target: Sequence[str] = ()
    paths: Sequence[str] = ()
    predictions: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Ledger:
    """Its features are not standardised, since a changed source changes the standardiser.

    Attributes:
        step: Of the checkpoint that the amendments belong to.
        teachers: The features of answered items, which go on teaching if the target loses them.
    """

    step: int = -1
    amendments: Amendments = field(default_factory=Amendments)
    answers: Answers = field(default_factory=dict)
    teachers: Mapping[str, Row] = field(default_factory=dict)
    groups: Groups | None = None
    listing: Listing = field(default_factory=Listing)
    spot_check: SpotCheck | None = None

    def write(self, folder: RunFolder) -> None:
        """Replaces the file in one step."""
        amendments, groups = self.amendments, self.groups
        facts = {
            "step": self.step,
            "amendments": vars(amendments) | {"arrays": None},
            "answers": self.answers,
            "teachers": list(self.teachers),
            "group_names": groups and groups.names,
            "listing": [list(part) for part in self.listing],
            "spot_check": self.spot_check,
        }
        arrays = {
            "facts": np.frombuffer(zlib.compress(json.dumps(facts).encode(), 1), np.uint8),
            "amendments": amendments.arrays,
            "teachers": np.array(list(self.teachers.values()), np.float32),
            "groups": {"features": groups.features, "numbers": groups.numbers} if groups else {},
        }
        partial = folder.path / CHECKPOINTS / f".partial.{FILE}"
        np.savez(partial, **traverse_util.flatten_dict(arrays, sep="/"))
        partial.replace(partial.with_name(FILE))

    @classmethod
    def read(cls, folder: RunFolder, step: int) -> "Ledger":
        """An empty one for a run that has none: an unfinished one, or one of format 1."""
        path = folder.path / CHECKPOINTS / FILE
        if not (path.exists() or ((result := folder.result(step)) and result.get("answers"))):
            return cls()
        try:
            with np.load(path, allow_pickle=False) as archive:
                arrays = traverse_util.unflatten_dict(dict(archive), sep="/")
            facts = json.loads(zlib.decompress(arrays["facts"]))
        except (FileNotFoundError, ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
            raise UserError(
                f"{path}, which holds this run's answers, is missing or damaged. Restore it from "
                f"a copy, go back to {folder.path / PREVIOUS}, or adapt in a new folder."
            ) from error
        except OSError as error:
            raise unreadable(path, error) from error
        own, groups = facts["amendments"], arrays.get("groups")
        return cls(
            step=facts["step"],
            amendments=Amendments(
                answers=own["answers"],
                new_classes=tuple(own["new_classes"]),
                arrays=arrays.get("amendments", {}),
                group_names=own["group_names"] and _by_number(own["group_names"]),
            ),
            answers={key: Answer(*answer) for key, answer in facts["answers"].items()},
            teachers=dict(zip(facts["teachers"], arrays["teachers"], strict=True)),
            groups=groups and Groups(**groups, names=_by_number(facts["group_names"])),
            listing=Listing(*facts["listing"]),
            spot_check=facts["spot_check"],
        )


def _by_number(names: Mapping[str, str]) -> dict[int, str]:
    return {int(number): name for number, name in names.items()}
