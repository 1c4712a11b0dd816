"""Where predictions may be written without costing the user a file."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from unida_jax.errors import UserError
from unida_jax.evaluation.predictions import COLUMNS
from unida_jax.runs.folder import RunFolder


def check_destination(out: Path, inputs: Iterable[str | Path]) -> None:
    """Refuses to replace anything but an empty file or earlier predictions."""
    if out.is_dir():
        raise UserError(f"--out={out} is a folder. Name a file, such as {out / 'labels.csv'}.")
    existing = filter(os.path.exists, (Path(path).expanduser() for path in inputs))
    if out.exists() and any(map(out.samefile, existing)):
        raise UserError(f"--out would overwrite the input {out}. Choose another file.")
    for folder in map(RunFolder, out.resolve().parents):
        if folder.owns(out) and _holds_a_run(folder):
            raise UserError(f"{out} belongs to the run {folder.path}. Choose another --out.")
    if out.is_file() and out.stat().st_size and not _holds_predictions(out):
        raise UserError(
            f"{out} exists, and does not hold predictions. Choose another --out, or delete it."
        )


def _holds_a_run(folder: RunFolder) -> bool:
    with contextlib.suppress(UserError):
        return bool(folder.description())
    return False


def _holds_predictions(path: Path) -> bool:
    """A column that the user has added makes the file theirs."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        header = file.readline(1000).rstrip("\r\n").split(",")
    return len(header) >= 4 and tuple(header) == COLUMNS[: len(header)]
