"""The text of list and CSV files: a path on each line, and perhaps a label."""

import csv
import io
import json
import re
from pathlib import Path

from unida_jax.data.names import name_key, some
from unida_jax.data.readers.decoding import IMAGE_SUFFIXES
from unida_jax.errors import UserError

Entry = tuple[str, str]

# In order of preference, as name_key spells them.
_PATH_COLUMNS = (
    *("path", "filepath", "imagepath", "imgpath", "file", "filename", "image", "img"),
    *("imagefile", "imagename"),
)
_LABEL_COLUMNS = ("label", "labels", "labelname", "classname", "class", "category")
_NO_LABEL = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "-"}

_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
# Splitting after the extension lets both the path and the label contain spaces.
_LINE = re.compile(rf"""["']?(.*(?:{_SUFFIX}))["']?(?:[\s,;|]+(.*))?""", re.IGNORECASE)


def parse_list(file: Path) -> list[Entry]:
    """The (path, label) pairs of a list or CSV file. The label is "" where there is none."""
    text = _read_text(file)
    is_table = file.suffix.lower() in (".csv", ".tsv")
    rows = _parse_table(text, file) if is_table else _parse_lines(text)
    if rows and rows[-1][0].rstrip(":").lower() in ("total", "```"):
        rows.pop()
    if not rows:
        raise UserError(f"{file} lists no images. Each line needs a path, then optionally a label.")
    return [(path, _clean_label(label)) for path, label in rows]


def _read_text(file: Path) -> str:
    problem = UserError(
        f"{file} is neither UTF-8 nor UTF-16 text; it may be in a legacy code page such as "
        'Windows-1252. Save it again as UTF-8, which Excel calls "CSV UTF-8".'
    )
    try:
        # This tells the Unicode encodings apart, and works on any text.
        text = file.read_text(json.detect_encoding(file.read_bytes()))
    except UnicodeError as error:
        raise problem from error
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from error
    if "\0" in text:
        raise problem
    return text


def _clean_label(label: str) -> str:
    # Spreadsheets, pandas and NumPy write 3 as 3.0, 3,0 or 3.0e+00.
    if re.fullmatch(r"[+-]?\d{1,15}([.,]0{1,2}|\.0+|\.\d+[eE][+-]?\d\d)?", label):
        number = float(label.replace(",", "."))
        if number.is_integer():
            return str(int(number))
    return "" if label in _NO_LABEL else " ".join(label.split())


def _parse_lines(text: str) -> list[Entry]:
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    matches = [_LINE.fullmatch(line) for line in lines]
    # Whatever precedes the first image is a title or a header.
    start = next((number for number, match in enumerate(matches) if match), 0)
    rows = []
    for line, match in zip(lines[start:], matches[start:], strict=True):
        if line.startswith("# ") or (line.startswith("#") and not match):
            continue
        path, label = match.groups("") if match else (*line.rsplit(maxsplit=1), "")[:2]
        rows.append((path, label.strip("\"'")))
    return rows


def _parse_table(text: str, file: Path) -> list[Entry]:
    try:
        # csv.Sniffer is misled by titles and by punctuation in file names.
        delimiter = max(",;\t|", key=lambda mark: _evidence(_cells(text[:50_000], mark)))
        table = _cells(text, delimiter)
    except csv.Error as error:
        raise UserError(
            f"{file} is not valid CSV ({error}). Look for an unclosed quote."
        ) from error
    first = next((number for number, row in enumerate(table) if any(map(_is_image, row))), None)
    headers = [n for n, row in enumerate(table[:first]) if _find_column(row, _PATH_COLUMNS) >= 0]
    if first is None and not headers:
        if any(map(_LINE.fullmatch, text.split("\n"))):
            return _parse_lines(text)
        raise UserError(
            f"Found no image paths in {file}. Give it a header with the columns `path` and `label`."
        )

    if headers:
        header, body = table[headers[-1]], table[headers[-1] + 1 :]
    else:
        header, body = table[first - 1] if first else [], table[first:]
    body = [row for row in body if row != header and not row[0].startswith("# ")]
    width = max(map(len, [header, *body]))
    header, *body = ([*row, *[""] * (width - len(row))] for row in [header, *body])
    with_images = [n for n in range(width) if any(_is_image(row[n]) for row in body[:100])]
    path_column = _find_column(header, _PATH_COLUMNS, among=with_images)
    if path_column < 0 and len(with_images) > 1:
        raise UserError(f"Several columns of {file} hold images. Name the one to read `path`.")
    if path_column < 0:
        path_column = with_images[0] if with_images else _find_column(header, _PATH_COLUMNS)
    label_column = _label_column(header, body, path_column, file)

    rows = [(row[path_column], "" if label_column < 0 else row[label_column]) for row in body]
    if swallowed := next((cell for row in rows for cell in row if "\n" in cell), None):
        raise UserError(
            f"{file} has an unclosed quote, or a line break inside a cell, at "
            f"{swallowed.splitlines()[0]!r}. Keep each row on one line."
        )
    return [row for row in rows if row[0]]


def _cells(text: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return [row for row in ([cell.strip() for cell in row] for row in reader) if any(row)]


def _evidence(table: list[list[str]]) -> tuple[bool, int]:
    """How well a delimiter fits: whether it reveals a header, and how many rows it splits."""
    split = [row for row in table if len(row) > 1]
    has_header = any(_find_column(row, _PATH_COLUMNS) >= 0 for row in split)
    return has_header, sum(any(map(_is_image, row)) for row in split)


def _is_image(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def _find_column(header: list[str], names: tuple[str, ...], among: list[int] | None = None) -> int:
    keys = {name_key(cell.lstrip("# ")): n for n, cell in enumerate(header) if n in (among or [n])}
    return next((keys[name] for name in names if name in keys), -1)


def _label_column(header: list[str], body: list[list[str]], path_column: int, file: Path) -> int:
    """The column that is named as a label, or else the only one that could be; -1 for none."""
    named = _find_column(header, _LABEL_COLUMNS)
    if named >= 0:
        if list(map(name_key, header)).count(name_key(header[named])) > 1:
            raise UserError(f"{file} has several columns named {header[named]!r}. Keep one.")
        return named

    def is_row_id(column: int) -> bool:
        cells = [row[column] for row in body]
        unnamed = any(header) and name_key(header[column]) in ("", "id", "index")
        return unnamed and len(set(cells)) == len(cells)

    filled = [n for n in range(len(header)) if n != path_column and any(row[n] for row in body)]
    others = [column for column in filled if not is_row_id(column)]
    if len(others) > 1 and not any(header):
        raise UserError(
            f"{file} has no header to say which of its columns is the label (first row: "
            f"{some(body[0])}). Add one with `path` and `label`."
        )
    return others[0] if len(others) == 1 else -1
