"""Writing files that are never seen half-written, and tables that spreadsheets open safely."""

import csv
import io
import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def write_text(path: Path, text: str) -> None:
    """Replaces the file in one step. A link, pipe or device is written through instead."""
    is_special = path.is_symlink() or (path.exists() and not path.is_file())
    partial = path if is_special else path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
    if not is_special:
        partial.replace(path)


def write_csv(path: Path, text: str) -> None:
    """Writes `csv_text`, with a byte-order mark if Excel would misread it without one."""
    write_text(path, text if text.isascii() else f"\ufeff{text}")


def link_or_copy(original: str | Path, path: str | Path) -> None:
    """Gives a file that never changes a second name."""
    try:
        os.link(original, path)
    except OSError:  # Some file systems have no hard links.
        shutil.copyfile(original, path)


def json_text(content: Any) -> str:
    """Indented, standard JSON."""
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def csv_text(rows: Iterable[Sequence[Any]]) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""

    def guard(cell: Any) -> Any:
        risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
        return f"'{cell}" if risky else cell

    text = io.StringIO()
    csv.writer(text).writerows([guard(cell) for cell in row] for row in rows)
    return text.getvalue()


def unguarded(cell: str) -> str:
    """A cell of `csv_text` as it was meant."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
