"""Inputs that are arrays: embeddings in memory or in an .npz file, and images in memory."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from unida_jax.data.names import is_integer, some
from unida_jax.data.readers.inventory import Inventory, row_numbers
from unida_jax.errors import UserError


def read_npz(path: Path) -> Inventory:
    """The `features` [n, d] of an .npz file, with its `labels` [n] if it has them."""
    remedy = "Write it with numpy.savez(path, features=..., labels=...)."
    if not zipfile.is_zipfile(path):
        raise UserError(f"{path} is not an .npz archive, or is cut short. {remedy}")
    arrays = {}
    with np.load(path, allow_pickle=False) as archive:
        keys = {key.lower(): key for key in archive.files}
        if "features" not in keys:
            raise UserError(f"{path} has no `features`, only: {some(archive.files)}. {remedy}")
        for key in keys.keys() & {"features", "labels"}:
            try:
                arrays[key] = archive[keys[key]]
            except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
                if "pickle" not in str(error):
                    raise UserError(f"{path} is damaged ({error}). {remedy}") from error
                raise UserError(
                    f"`{key}` in {path} holds pickled Python objects, which are never loaded "
                    "because they can run code. Save plain arrays: features.astype('float32') "
                    "and labels.astype(str)."
                ) from error
    return list_embeddings(str(path), arrays["features"], arrays.get("labels"))


def list_embeddings(name: str, features: ArrayLike, labels: ArrayLike | None = None) -> Inventory:
    """Checks embeddings [n, d] and their labels [n]."""
    try:
        if np.iscomplexobj(features):
            raise TypeError("they are complex")
        with np.errstate(over="ignore"):
            matrix = np.asarray(features, np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise UserError(
            f"The embeddings of {name} must be real numbers in rows of one width: {error}"
        ) from error
    if matrix.ndim != 2 or not matrix.size:
        raise UserError(
            f"The embeddings of {name} have shape {matrix.shape}. They must be [n, d]: one row "
            "for each item, and at least one row and column."
        )
    if len(bad := np.flatnonzero(~np.isfinite(matrix).all(axis=1))):
        raise UserError(
            f"The embeddings of {name} hold NaN or infinite values (as float32) in rows "
            f"{some(map(str, bad))}. Remove those rows or compute them again."
        )
    names = [""] * len(matrix) if labels is None else _label_names(name, labels, len(matrix))
    numbered = any(names) and all(is_integer(label) for label in set(names) - {""})
    return Inventory(name, row_numbers(len(matrix)), names, numbered, features=matrix)


def _label_names(name: str, labels: ArrayLike, count: int) -> list[str]:
    column = np.asarray(labels)
    if column.shape not in ((count,), (count, 1)):
        raise UserError(
            f"{name} has {count:,} embeddings, but labels of shape {column.shape}. "
            "Give one class name or integer for each row."
        )
    return [label_text(label) for label in column.ravel().tolist()]


def label_text(label: object) -> str:
    """A label in memory as a class name; "" for a gap, however the caller's library marks one."""
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    if label is None or (not isinstance(label, str) and str(label) in ("nan", "<NA>", "NaT")):
        return ""
    is_whole = isinstance(label, float | np.floating) and label.is_integer()
    return str(int(label) if is_whole else label)  # type: ignore[call-overload]


def list_images(name: str, images: Sequence[Image.Image], labels: Sequence[str] = ()) -> Inventory:
    """Images that are already in memory."""
    count = len(images)
    return Inventory(name, row_numbers(count), labels or [""] * count, read=images.__getitem__)


def image_from_array(pixels: ArrayLike) -> Image.Image:
    """An image from [height, width, channels] values: integers to 255, or floats to 1."""
    array = np.asarray(pixels)
    if array.ndim != 3 or array.shape[-1] not in (1, 3, 4) or not array.size:
        raise UserError(
            f"An image array must have shape [height, width, 3], not {array.shape}. "
            "If the channels come first, move them last."
        )
    white = 255 if array.dtype.kind in "iu" else 1
    if not (array.min() >= 0 and array.max() <= white):
        raise UserError(
            f"An image array of {array.dtype} must lie between 0 and {white}, but this one runs "
            f"from {array.min()} to {array.max()}. Pass uint8 pixels, without normalisation."
        )
    array = np.rint(array * (255 / white)).astype(np.uint8)
    return Image.fromarray(array[..., 0] if array.shape[-1] == 1 else array)
