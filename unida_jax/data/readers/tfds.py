"""Data sets that tensorflow-datasets has prepared, read without TensorFlow or a network."""

import importlib.util
import os
import re
import threading
from pathlib import Path
from typing import Any

import numpy as np

from unida_jax.data.cache.row_cache import RowCache
from unida_jax.data.domain import digest_of
from unida_jax.data.names import some, sort_names
from unida_jax.data.readers.inventory import Inventory, file_stamp
from unida_jax.errors import UserError
from unida_jax.platform.folders import cache_dir

_SPEC = re.compile(r"(\w+(?:/\w[\w.-]*)?)(?::(\d+\.\d+\.\d+))?(?:@(.+))?")
_INFO = "dataset_info.json"


def read_tfds(spec: str, data_dir: Path, root: str | None) -> Inventory:
    """Lists `NAME[/CONFIG][:VERSION][@SPLIT]`. The split is `train` if there is one, else all."""
    match = _SPEC.fullmatch(spec)
    if not match:
        raise UserError(f"Cannot read tfds:{spec}. Write tfds:NAME[/CONFIG][:VERSION][@SPLIT].")
    if not importlib.util.find_spec("array_record"):
        raise UserError(
            f"Reading tfds:{spec} needs the package array-record, which tensorflow-datasets brings "
            "only on Linux. Install it if there is one for your system, or save the images in "
            "class folders and name those."
        )
    name, version, split = match.groups()
    folder = _find_prepared(name, version, data_dir, root)

    import tensorflow_datasets as tfds

    # Not tfds.data_source or tfds.builder: for a name, they may ask a cloud bucket about it.
    builder = tfds.builder_from_directory(folder)
    info = builder.info
    image_key = _feature_key(info, tfds.features.Image, "image", spec)
    label_key = _feature_key(info, tfds.features.ClassLabel, "label", spec)
    if image_key is None:
        raise UserError(f"tfds:{spec} has no image among its features: {info.features}.")
    if not info.available_file_formats() & tfds.core.FileFormat.with_random_access():
        raise UserError(
            f"tfds:{spec} is stored as TFRecord files, which only TensorFlow reads. Prepare it "
            f"again in another folder. {_how_to_prepare(name, data_dir)}"
        )
    split = split or ("train" if "train" in info.splits else "all")
    try:
        # The encoded bytes, so that these images are decoded like any other.
        records = builder.as_data_source(split, decoders={image_key: tfds.decode.SkipDecoding()})
    except (ValueError, KeyError, AssertionError) as error:
        raise UserError(
            f"Cannot read the split {split!r} of tfds:{name}. Choose from: {some(info.splits)}."
        ) from error

    stamps = [file_stamp(str(file)) for file in sorted(folder.iterdir())]
    stamp = digest_of(repr([split, stamps]).encode()) if all(stamps) else None
    count = len(records)
    if not count:
        raise UserError(f"The split {split!r} of tfds:{name} is empty.")
    labels = [""] * count
    if label_key:
        names = info.features[label_key].names
        labels = [names[n] if n >= 0 else "" for n in _read_labels(records, label_key, stamp, spec)]
    lock = threading.Lock()

    def read(index: int) -> bytes:
        # The record readers make no promise about threads.
        with lock:
            return bytes(records[index][image_key])

    return Inventory(
        f"tfds:{spec}",
        [f"{name}@{split}/{index}" for index in range(count)],
        labels,
        read=read,
        stamp=lambda index: stamp and f"{stamp}|{index}",
    )


def _find_prepared(name: str, version: str | None, data_dir: Path, root: str | None) -> Path:
    """The folder of the newest matching version, in the first place that has one."""
    usual = os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
    places: list[str | Path] = (
        [root] if root else [data_dir / "tensorflow_datasets", data_dir, usual]
    )
    # As a Path, a gs:// address names a local folder that does not exist, so it is never contacted.
    folders = [Path(place).expanduser().absolute() for place in places]
    for folder in folders:
        found = sorted((folder / name).glob(f"{version or '*'}/{_INFO}"))
        if not found:
            found = sorted((folder / name).glob(f"*/{version or '*'}/{_INFO}"))
        prepared = [i.parent for i in found if re.fullmatch(r"\d+\.\d+\.\d+", i.parent.name)]
        configs = sort_names(path.parent.relative_to(folder).as_posix() for path in prepared)
        if len(configs) > 1:
            choices = ", ".join(f"tfds:{config}" for config in configs)
            raise UserError(f"tfds:{name} has several configs. Choose from: {choices}.")
        if prepared:
            return max(prepared, key=lambda path: tuple(map(int, path.name.split("."))))
    raise UserError(
        f"tfds:{name}{f':{version}' if version else ''} has not been prepared in "
        f"{some(map(str, folders))}. {_how_to_prepare(name, data_dir)}"
    )


def _how_to_prepare(name: str, data_dir: Path) -> str:
    # Not `tfds build`, which does not start without Apache Beam.
    folder = str(data_dir / "tensorflow_datasets")
    return (
        "Install the extra `tensorflow`, which preparing most data sets needs, and run in Python:\n"
        "  import tensorflow_datasets as tfds\n"
        f"  tfds.builder({name!r}, data_dir={folder!r}, file_format='array_record')"
        ".download_and_prepare(\n"
        "      download_config=tfds.download.DownloadConfig(try_download_gcs=False))"
    )


def _feature_key(info: Any, kind: type, usual: str, spec: str) -> str | None:
    features = info.features.items() if hasattr(info.features, "items") else ()
    keys = [key for key, feature in features if isinstance(feature, kind)]
    for key in (*(info.supervised_keys or ()), usual):
        if key in keys:
            return key
    if len(keys) > 1:
        raise UserError(f"tfds:{spec} does not say which of {some(keys)} is its {usual}.")
    return keys[0] if keys else None


def _read_labels(records: Any, key: str, stamp: str | None, spec: str) -> np.ndarray:
    """Remembered, because reading a label means reading its whole record."""

    def read(indices: np.ndarray) -> np.ndarray:
        return np.array([records[int(index)][key] for index in indices], np.int32)

    if stamp is None:
        return read(np.arange(len(records)))
    memo = RowCache(cache_dir() / "tfds_labels", (), np.int32)
    keys = [f"{stamp}|{index}" for index in range(len(records))]
    memo.fill(keys, read, chunk=4096, description=f"Inventory tfds:{spec}")
    return memo.take(keys)
