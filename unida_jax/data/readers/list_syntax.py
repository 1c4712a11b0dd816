"""The text of list and CSV files. docs/data.md states their grammar."""

import csv
import io
import json
import re
from pathlib import Path

from unida_jax.data.readers.columns import USUAL, Columns, is_header, is_image, read_rows
from unida_jax.data.readers.decoding import IMAGE_SUFFIXES
from unida_jax.errors import UserError

_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
# Splitting after the extension lets both the path and the label contain spaces.
_LINE = re.compile(rf"""["']?(.*(?:{_SUFFIX}))["']?(?:[\s,;|]+(.*))?""", re.IGNORECASE)
_NUMBERS = re.compile(r"(.+?)(?:[\s,;|]+-?\d+(?:\.\d+)?){2,}")


def parse_list(file: Path, columns: Columns = USUAL) -> list[tuple[str, str]]:
    """The (path, label) pairs of a list or CSV file. The label is "" where there is none."""
    try:
        # This tells the Unicode encodings apart, and works on any text.
        if "\0" in (text := file.read_text(json.detect_encoding(file.read_bytes()))):
            raise UnicodeError
        # csv.Sniffer is misled by titles and by punctuation in file names.
        delimiter = max(",;\t|", key=lambda mark: _fit(_cells(text[:50_000], mark), columns))
        has_header, fitting = _fit(_cells(text[:50_000], delimiter), columns)
        is_table = has_header or (fitting and file.suffix.lower() in (".csv", ".tsv"))
        table = _cells(text, delimiter) if is_table else _lines(text)
    except UnicodeError as error:
        raise UserError(
            f"{file} is neither UTF-8 nor UTF-16 text; it may be in a legacy code page such as "
            'Windows-1252. Save it again as UTF-8, which Excel calls "CSV UTF-8".'
        ) from error
    except (OSError, csv.Error) as error:
        raise UserError(f"Cannot read {file}: {error}.") from error
    table = [row for row in table if not row[0].startswith("# ") or is_header(row, columns)]
    if table and table[-1][0].rstrip(":").lower() in ("total", "```"):
        table.pop()
    return read_rows(table, columns, file)


def _cells(text: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return [row for row in ([cell.strip() for cell in row] for row in reader) if any(row)]


def _fit(table: list[list[str]], columns: Columns) -> tuple[bool, int]:
    """Whether a delimiter reveals a header, and in how many rows it sets an image apart."""
    split = [row for row in table if len(row) > 1]
    return any(is_header(row, columns) for row in split), sum(any(map(is_image, x)) for x in split)


def _lines(text: str) -> list[list[str]]:
    """A path, then a label up to any tab. Two numbers or more after every label are not of it."""
    rows = []
    for line in filter(None, map(str.strip, text.split("\n"))):
        match = _LINE.fullmatch(line)
        path, rest = match.groups("") if match else (*line.rsplit(maxsplit=1), "")[:2]
        if match or not line.startswith("#"):
            rows.append([path, rest.partition("\t")[0].strip("\"' ")])
    if all(_NUMBERS.fullmatch(label) for path, label in rows if label and is_image(path)):
        return [[path, _NUMBERS.sub(r"\1", label)] for path, label in rows]
    return rows
