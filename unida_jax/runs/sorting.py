"""Copies images into a folder for each class and unknown group."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

from unida_jax.data.domain import Domain
from unida_jax.data.names import UNKNOWN
from unida_jax.data.sources import JOINER
from unida_jax.errors import UserError
from unida_jax.evaluation.predictions import Predictions

UNSURE = "unsure"
_UNSAFE = re.compile(
    r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I
)


def check_sorting(folder: Path, inputs: Iterable[str | Path]) -> None:
    """Refuses a folder in which copies would mix with other files, or be read as data."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not an empty folder. Name a new one to sort into.")
    for path in (part for own in inputs for part in str(own).split(JOINER)):
        if folder.resolve().is_relative_to(Path(path).expanduser().resolve()):
            raise UserError(
                f"{folder} lies inside {path}, where the copies would be read as more images. "
                "Sort into a folder outside it."
            )


def sort_images(images: Domain, predictions: Predictions, folder: Path) -> None:
    """Writes a copy of each image's file. Nothing that exists is touched."""
    if images.read is None or not isinstance(images.read(0), bytes):
        raise UserError(f"Only image files can be sorted into folders, and {images.name} has none.")
    taken, folders = {UNKNOWN, UNSURE}, {UNKNOWN: UNKNOWN, "": UNSURE}
    for name in predictions.classes:
        folders[name] = next(x for x in _variants(_plain(name), "") if x.casefold() not in taken)
        taken.add(folders[name].casefold())

    names = predictions.suggested_names
    attempts: dict[tuple[Path, str], Iterator[str]] = {}
    for row, (path, name) in enumerate(zip(images.paths, predictions.prediction, strict=True)):
        place = folder / folders[name]
        if name == UNKNOWN and predictions.group is not None:
            group = int(predictions.group[row])
            place /= _plain(f"{group} {names.get(group, '')}".strip())
        place.mkdir(parents=True, exist_ok=True)
        file, content = PureWindowsPath(path), images.read(row)
        assert isinstance(content, bytes)
        variants = _variants(_plain(file.stem), _UNSAFE.sub("_", f"x{file.suffix[:20]}")[1:])
        copies = (place / x for x in attempts.setdefault((place, file.name), variants))
        with next(copy for copy in copies if not copy.exists()).open("xb") as output:
            output.write(content)


def _plain(name: str) -> str:
    """A name that is one level deep, and that every system accepts."""
    return _UNSAFE.sub("_", name.encode(errors="replace")[:200].decode(errors="ignore")) or "_"


def _variants(stem: str, suffix: str) -> Iterator[str]:
    yield stem + suffix
    yield from (f"{stem} ({number}){suffix}" for number in itertools.count(2))
