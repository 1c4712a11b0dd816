"""From what the user names or passes to the reader for it."""

import collections
import dataclasses
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from unida_jax.data.benchmarks import layouts
from unida_jax.data.benchmarks.catalogue import BENCHMARKS, UNOFFICIAL, Benchmark
from unida_jax.data.benchmarks.digits import list_digits
from unida_jax.data.benchmarks.download import download
from unida_jax.data.names import match_names, some
from unida_jax.data.readers import arrays, embeddings
from unida_jax.data.readers.columns import USUAL, Columns
from unida_jax.data.readers.decoding import IMAGE_SUFFIXES
from unida_jax.data.readers.image_folders import read_folder, read_source
from unida_jax.data.readers.inventory import Inventory, list_files
from unida_jax.data.readers.list_paths import read_list
from unida_jax.data.readers.list_syntax import parse_list
from unida_jax.data.readers.tfds import read_tfds
from unida_jax.errors import UserError
from unida_jax.platform import folders

_KINDS = (
    "a folder of images, a list file, a CSV file, embeddings (.npz, .npy, .parquet) or tfds:NAME"
)


@dataclasses.dataclass(frozen=True)
class Location:
    """Where an input is: exactly one of a benchmark's domain, a path and a tfds name."""

    domain: str | None = None
    path: Path | None = None
    tfds: str | None = None


def check_data_dir(data_dir: Path) -> None:
    """Refuses a folder that does not exist, unless it is the default, which a download creates."""
    if not data_dir.is_dir() and data_dir.absolute() != folders.data_dir().absolute():
        names = ", ".join(f"{name}/" for name in BENCHMARKS if name != "digits")
        raise UserError(
            f"The data folder {data_dir} does not exist. Set data_dir to the folder that holds "
            f"one folder per benchmark ({names}), or leave it unset to use {folders.data_dir()}."
        )


def locate(spec: str | os.PathLike[str], benchmark: Benchmark | None, data_dir: Path) -> Location:
    """Works out what `spec` names, without reading or downloading anything."""
    spec = os.fspath(spec)
    if benchmark and (domain := benchmark.find_domain(spec)):
        return Location(domain=domain)
    if spec.startswith("tfds:"):
        return Location(tfds=spec.removeprefix("tfds:"))
    for path in (Path(spec).expanduser(), data_dir / spec):
        if spec and os.path.exists(path):  # noqa: PTH110 (Path.exists raises on some bad names)
            return Location(path=path)
    if benchmark:
        raise UserError(
            f"{spec!r} is neither a domain of {benchmark.title} nor an existing file or folder. "
            f"Choose from: {', '.join(benchmark.domains)}; or name {_KINDS}."
        )
    raise UserError(f"There is no file or folder {spec!r}. Name {_KINDS}.")


def read_location(
    location: Location,
    benchmark: Benchmark | None,
    data_dir: Path,
    root: str | None,
    classes: Collection[str] = (),
    columns: Columns = USUAL,
    target: Location | None = None,
) -> Inventory:
    """Lists the items at `location`.

    `classes` are the names that its folders may have. A source is read with its `target`.
    """
    if location.domain and benchmark:
        return _read_domain(benchmark, location.domain, data_dir)
    if location.path is None:
        return read_tfds(location.tfds or "", data_dir, root)
    path, suffix = location.path, location.path.suffix.lower()
    if path.is_dir():
        return read_source(path, classes, target.path) if target else read_folder(path, classes)
    if suffix == ".npz":
        return embeddings.read_npz(path)
    if suffix == ".npy":
        return embeddings.read_npy(path, columns)
    if suffix in (".parquet", ".pq"):
        return embeddings.read_parquet(path, columns)
    if suffix in IMAGE_SUFFIXES:
        return list_files(str(path), [str(path)], labels=[""])
    if suffix in (".txt", ".list", ".lst", ".csv", ".tsv", ""):
        return read_list(path, data_dir, root, columns)
    raise UserError(
        f"Cannot read a {suffix} file such as {path}. Unpack or convert it to {_KINDS}."
    )


def list_objects(inputs: Any, columns: Columns = USUAL) -> Inventory:
    """Lists what a caller holds in memory: paths, PIL images, arrays or a data frame."""
    name = "the input"
    if hasattr(inputs, "select_dtypes"):
        return embeddings.list_frame(name, inputs, columns)
    if isinstance(inputs, Image.Image):
        inputs = [inputs]
    elif hasattr(inputs, "__array__"):
        inputs = np.asarray(inputs)
        if inputs.dtype.kind not in "UO":
            if inputs.ndim < 3:
                return embeddings.list_embeddings(name, inputs)
            inputs = inputs[None] if inputs.ndim == 3 else inputs
    if not np.iterable(inputs) or not (items := list(inputs)):
        raise UserError("There is nothing to predict. Pass images, their paths or embeddings.")

    is_path = [isinstance(item, str | os.PathLike) for item in items]
    if all(is_path):
        files = [str(Path(item).expanduser()) for item in items]
        return list_files(name, files, labels=[""] * len(files))
    if any(is_path):
        raise UserError("The input mixes paths with images or arrays. Pass one kind at a time.")
    if not isinstance(items[0], Image.Image) and np.ndim(items[0]) < 2:
        return embeddings.list_embeddings(name, items)
    # Copies, because Pillow cannot load one lazy image from two threads, and callers reuse buffers.
    images = [_copy(i) if isinstance(i, Image.Image) else arrays.image_from_array(i) for i in items]
    return arrays.list_images(name, images)


def _copy(image: Image.Image) -> Image.Image:
    try:
        return image.copy()
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {image}: {error}. Pass it open and undamaged.") from error


def _read_domain(benchmark: Benchmark, domain: str, data_dir: Path) -> Inventory:
    """One domain, labelled with the benchmark's class names, with notes on how the copy differs."""
    if benchmark.name == "digits":
        return list_digits(domain)
    check_data_dir(data_dir)
    download(benchmark.name, data_dir, domains=[domain], need_checksum=True)
    folder = layouts.find_domain_folder(benchmark, domain, data_dir)
    if folder is None:
        raise UserError(f"Cannot list {data_dir / benchmark.name}. Check its permissions.")

    notes = []
    cleaned = layouts.find_train_list(folder, domain) if benchmark.name == "domainnet" else None
    if cleaned:
        inventory = _read_train_list(cleaned, folder, domain)
    else:
        inventory = read_folder(folder, benchmark.classes, domain)
        if benchmark.name == "domainnet":
            notes.append(
                f"Using every image in {folder}, duplicates included, because the cleaned list "
                f"{domain}_train.txt is not beside it."
            )
    matches = match_names(inventory.labels, benchmark.classes)
    labels: Sequence[str] = [matches.get(label, "") for label in inventory.labels]
    if strays := sorted(set(inventory.labels) - matches.keys() - {""}):
        notes.append(f"Left out folders of {folder} that are not its classes: {some(strays)}.")
    counts = collections.Counter(filter(None, labels))
    expected = [name for name in benchmark.classes if name not in benchmark.absent.get(domain, ())]
    if missing := [name for name in expected if name not in counts]:
        notes.append(f"{folder} has no images of: {some(missing)}.")
    if counts.total() != benchmark.sizes[domain]:
        notes.append(
            f"{folder} gives {counts.total():,} images, but the official {domain} has "
            f"{benchmark.sizes[domain]:,}, {UNOFFICIAL}"
        )
    return dataclasses.replace(inventory, labels=labels, notes=tuple(notes))


def _read_train_list(file: Path, folder: Path, domain: str) -> Inventory:
    """The images of `folder` that the list names, labelled by their folders."""
    tails = [path.replace("\\", "/").split("/")[-2:] for path, _ in parse_list(file)]
    # Some tools unpack real.zip into real/real/.
    base = next((f for f in (folder / folder.name, folder / "images") if f.is_dir()), folder)
    files = [f"{base}/{'/'.join(tail)}" for tail in tails]
    return list_files(domain, files, labels=[tail[0] for tail in tails])
