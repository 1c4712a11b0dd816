"""Which columns of a table hold the paths and the labels."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from unida_jax.data.names import name_key, some
from unida_jax.data.readers.decoding import IMAGE_SUFFIXES
from unida_jax.errors import UserError

# In order of preference, as name_key spells them.
PATHS = (
    *("path", "filepath", "imagepath", "imgpath", "file", "filename", "image", "img"),
    *("imagefile", "imagename", "imageid", "id"),
)
LABELS = ("label", "labels", "labelname", "classname", "class", "category", "choice")
GAPS = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "-"}
_DATE = re.compile(r"\d{1,4}[-/.:]\d\d?[-/.:]\d{1,4}\b.*|(19|20)\d\d-?\d\d(\d\d)?|-?\d+\.\d*[1-9]")


class Columns(NamedTuple):
    """The names that the user has given."""

    path: str | None = None
    label: str | None = None


USUAL = Columns()


def find_column(header: Sequence[str], chosen: str | None, usual: Sequence[str]) -> int | None:
    """The place of the chosen name, or else of the first usual one."""
    keys = [name_key(cell.lstrip("# ")) for cell in header]
    name = next((x for x in (name_key(chosen or "?"), *usual) if x in keys), None)
    if name and keys.count(name) > 1:
        raise UserError(f"There are several columns named {name!r}. Keep one.")
    return keys.index(name) if name else None


def find_label_column(header: Sequence[str], chosen: str | None) -> int | None:
    """Once a name is chosen, no usual one stands in for it."""
    return find_column(header, chosen, () if chosen else LABELS)


def is_image(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def is_header(row: Sequence[str], columns: Columns) -> bool:
    names = {name_key(cell.strip("#\"' \ufeff")) for cell in row}
    return not any(map(is_image, row)) and bool(names & {*PATHS, name_key(columns.path or "?")})


def read_rows(table: list[list[str]], columns: Columns, file: object) -> list[tuple[str, str]]:
    """The (path, label) pairs of a table's cells."""
    first = next((n for n, row in enumerate(table) if any(map(is_image, row))), len(table))
    headers = [n for n in range(min(first, 100)) if is_header(table[n], columns)]
    if not (start := 1 + max(headers, key=lambda n: sum(map(bool, table[n])), default=-1)):
        # What precedes the first image is a title, unless it looks like the rows that follow.
        later = {row[-1] for row in table[first:]} - {""}
        is_item = (
            x[-1] in later or re.fullmatch(r"[^\s,]*[/\\\d][^\s,]*", x[0]) for x in table[:first]
        )
        if (start := next((n for n, found in enumerate(is_item) if found), first)) == len(table):
            raise UserError(f"Found no image paths in {file}. Give it the header `path,label`.")
    header = table[start - 1] if start else []
    if not (body := [row for row in table[start:] if row != header]):
        raise UserError(f"{file} lists no images. Each line needs a path, then optionally a label.")
    width = max(map(len, [header, *body]))
    header, *body = ([*row, *[""] * (width - len(row))] for row in [header, *body])
    cells = list(zip(*body, strict=True))
    images = [n for n in range(width) if any(map(is_image, cells[n][:100]))]
    names = [x if n in (images or [n]) else "" for n, x in enumerate(header)]
    if (place := find_column(names, columns.path, PATHS)) is None and images[1:]:
        raise UserError(f"Several columns of {file} hold images. Name one with path_column.")
    place = [*images, 0][0] if place is None else place
    header[place] = "path" if any(header) else ""
    labels = _labels(header, cells, place, columns.label, file)
    if broken := next((cell for cell in (*cells[place], *labels) if "\n" in cell), None):
        raise UserError(f"{file} has an unclosed quote, or a line break, at {broken[:40]!r}.")
    return [(path, _clean(x)) for path, x in zip(cells[place], labels, strict=True) if path]


def _labels(
    header: list[str], cells: list[tuple[str, ...]], paths: int, chosen: str | None, file: object
) -> Sequence[str]:
    """A column named as the label; else columns of 0 and 1; else the only one that could be it."""
    if (named := find_label_column(header, chosen)) is not None:
        return cells[named]
    barred = [any(header) and name_key(x) in ("", "id", "index", "prediction") for x in header]
    others = [n for n, column in enumerate(cells) if n != paths and any(column) and not barred[n]]
    if others[1:] and not any(header):
        raise UserError(f"{file} has no header to say which column is the label. Add one.")
    if others[1:] and all(set(map(_clean, cells[n])) <= {"0", "1"} for n in others):
        rows = [
            [header[n] for n in others if _clean(cells[n][row]) == "1"]
            for row in range(len(cells[0]))
        ]
        if several := next((names for names in rows if names[1:]), None):
            raise UserError(f"{file} gives one image several labels: {some(several)}. Keep one.")
        return ["".join(names).removeprefix("Unlabeled") for names in rows]
    if len(others) == 1 and not chosen and not any(map(_DATE.fullmatch, cells[others[0]])):
        return cells[others[0]]
    return [""] * len(cells[0])


def _clean(label: str) -> str:
    # Spreadsheets, pandas and NumPy write 3 as 3.0, 3,0 or 3.0e+00.
    is_number = re.fullmatch(r"[+-]?\d{1,15}([.,]0{1,2}|\.0+|\.\d+[eE][+-]?\d\d)?", label)
    if is_number and (number := float(label.replace(",", "."))).is_integer():
        return str(int(number))
    return "" if label in GAPS else " ".join(label.split())
