"""List and CSV files: finding the images that they name, wherever the list was written."""

import collections
import functools
import os
import re
import unicodedata
import urllib.parse
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PureWindowsPath

from unida_jax.data.benchmarks.catalogue import BENCHMARKS
from unida_jax.data.names import name_key, some
from unida_jax.data.readers.columns import Columns, is_image
from unida_jax.data.readers.image_folders import sub_folders
from unida_jax.data.readers.inventory import Inventory, are_numbers, list_files
from unida_jax.data.readers.list_syntax import parse_list
from unida_jax.errors import UserError

_SEARCH_DEPTH, _PROBES = 4, 20
_IMAGES = "images"
"""The one level that re-packings add and drop freely."""
_LABEL_STUDIO = re.compile(r"/data/(?:upload/(?:\d+/)?|local-files/\?d=)(.*)")
_REMEDY = "Name the folder that its paths start from with source_root, target_root or --root."


def read_list(file: Path, data_dir: Path, root: str | None, columns: Columns) -> Inventory:
    """The images and labels of a list or CSV file, in its order."""
    paths, labels = zip(*parse_list(file, columns), strict=True)
    uploads = map(_LABEL_STUDIO.fullmatch, paths)
    meant = [urllib.parse.unquote(x[1]) if x else y for x, y in zip(uploads, paths, strict=True)]
    # A path is a prefix, which is often stale, and a tail `folder/file`, which is not.
    split = [path.replace("\\", "/").split("/") for path in meant]
    pairs = [("/".join([*parts[:-2], ""]), "/".join(parts[-2:])) for parts in split]
    groups, finder = collections.defaultdict(list), _Finder(file, data_dir, root)
    for prefix, tail in pairs:
        groups[prefix].append(tail)
    bases = {prefix: finder.base(prefix, tails) for prefix, tails in groups.items()}
    if not any(bases.values()):
        found = some(map(str, finder.holding(finder.folders, groups[pairs[0][0]])))
        hint = found and f" Files of those names are in {found}, but they may be others."
        raise UserError(f"The paths of {file}, such as {paths[0]}, lead nowhere.{hint} {_REMEDY}")
    files = [finder.real(f"{bases[x]}/{tail}") if bases[x] else x + tail for x, tail in pairs]
    facts = {"numbered": are_numbers(labels), "folders": [["", *x][-2] for x in split]}
    return list_files(str(file), files, paths, labels=labels, **facts)


class _Finder:
    """Domains share file names, so a folder needs more to speak for it than that it has them."""

    def __init__(self, file: Path, data_dir: Path, root: str | None) -> None:
        self.file, self.has_root, self._entries = file, bool(root), functools.cache(_entries)
        places = [Path(root).expanduser(), data_dir / root] if root else [file.parent, data_dir]
        self.anchors = [x.absolute() for x in places if x.is_dir()][: 1 if root else 2]
        if not self.anchors:
            raise UserError(f"The root {root} of {file} is not a folder.")

    def base(self, prefix: str, tails: Sequence[str]) -> Path | None:
        """The folder under which `tails` lie, from the first search that finds one."""
        searches = (self.holding(places, tails) for places in self._searches(prefix, tails[0]))
        if len(found := next(filter(None, searches), [None])) > 1:  # type: ignore[list-item]
            places = some(map(str, found))
            raise UserError(f"{self.file} fits more than one folder: {places}. {_REMEDY}")
        return found[0]

    def holding(self, places: Iterable[Path], tails: Sequence[str]) -> list[Path]:
        """The distinct folders that hold any of an even sample of `tails`."""
        probes = tails[:: max(1, len(tails) // _PROBES)]
        found = (x for x in places if any(os.path.isfile(self.real(f"{x}/{y}")) for y in probes))  # noqa: PTH113
        return list({place.resolve(): place for place in [*found][::-1]}.values())

    def real(self, path: str) -> str:
        """The path as the disk spells it: with its accents' form, its extension, no upload code."""
        folder, _, name = path.rpartition("/")
        if not folder or os.path.exists(path):  # noqa: PTH110 (never raises)
            return path
        entries = self._entries(folder := self.real(folder))
        name = unicodedata.normalize("NFC", name)
        if (
            len(found := entries.get(name) or entries.get(re.sub(r"^[0-9a-f]{8}-", "", name), []))
            > 1
        ):
            raise UserError(f"{name} in {self.file} may be any of {some(found)}. Name it in full.")
        return f"{folder}/{found[0]}" if found else path

    @functools.cached_property
    def folders(self) -> list[Path]:
        """The anchors and the folders below them."""
        levels = [[x.parent for x in self.anchors if x.name.lower() == _IMAGES] + self.anchors]
        for _ in range(_SEARCH_DEPTH):
            levels.append([child for folder in levels[-1] for child in sub_folders(folder)])
        return [folder for level in levels for folder in level]

    def _searches(self, prefix: str, tail: str) -> Iterator[list[Path]]:
        parts = [part for part in prefix.split("/") if part not in ("", ".")]
        if not (prefix.startswith(("/", "~/")) or PureWindowsPath(prefix).is_absolute()):
            for anchors in (
                self.anchors,
                [] if self.has_root else [self.anchors[0].parent, Path.cwd()],
            ):
                yield [anchor.joinpath(*parts) for anchor in anchors]
                yield [base for anchor in anchors for base in _repackings(anchor, parts)]
        elif not self.has_root:  # A root is the user's word that the images have moved.
            yield [Path(prefix).expanduser()]
        rests = {
            _key(part): parts[n + 1 :] for n, part in enumerate(parts) if part.lower() != _IMAGES
        }
        yield [
            y
            for x in self.folders
            if (key := _key(x.name)) in rests
            for y in _repackings(x, rests[key])
        ]
        for start in range(len(parts) + 1) if self.has_root else ():
            yield [
                x for x in _repackings(self.anchors[0], parts[start:]) if not _clash(x.parts, parts)
            ]
        if "/" not in tail:  # Bare names, as in train_labels.csv beside train/ and test/.
            below = [x for x in self.folders if x.is_relative_to(self.anchors[0])]
            yield [x for x in below if x.name.lower() in re.split(r"[\W_]", self.file.stem.lower())]
            yield below


def _entries(folder: str) -> dict[str, list[str]]:
    entries = collections.defaultdict(list)
    for name in os.listdir(folder) if os.access(folder, os.R_OK) and os.path.isdir(folder) else ():  # noqa: PTH112, PTH208
        for key in {name, name.rpartition(".")[0] if is_image(name) else name}:
            entries[unicodedata.normalize("NFC", key)].append(name)
    return entries


def _key(name: str) -> str:
    return name_key(BENCHMARKS["officehome"].find_domain(name) or name)


def _repackings(folder: Path, parts: Sequence[str]) -> list[Path]:
    """`folder/parts`, with and without a last level `images`."""
    base = folder.joinpath(*(parts[:-1] if parts and parts[-1].lower() == _IMAGES else parts))
    return [folder.joinpath(*parts), base, base / _IMAGES]


def _clash(*paths: Sequence[str]) -> bool:
    """Whether two paths end in different domains of one benchmark."""
    ends = [next((x for x in reversed(path) if x.lower() != _IMAGES), "") for path in paths]
    return any(len({*map(x.find_domain, ends)} - {None}) == 2 for x in BENCHMARKS.values())
