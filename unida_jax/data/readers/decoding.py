"""Decoding: any image as it comes, to upright 8-bit RGB."""

import contextlib
import io
import struct
from typing import Any

import numpy as np
from jaxtyping import Float32, UInt8
from PIL import ExifTags, Image, UnidentifiedImageError

from unida_jax.data.readers.levels import (
    FLOATS,
    INTEGERS,
    LIGHT_ON_CLEAR,
    Extent,
    Levels,
    window_of,
)

MAX_PIXELS = 120_000_000

# JPEG XL needs a Pillow plug-in. Without one, such files are named as unreadable, not ignored.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".avif", ".tga", ".heic", ".heif", ".jxl"),
)

# An encoded file, or an image that is already in memory.
Content = bytes | Image.Image

_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_NO_DATA = (-9999, -32768)
"""What maps and scans put where nothing was measured."""
_LIGHT = 200


def decode_image(
    content: Content, side: int, levels: Levels | None = None
) -> tuple[UInt8[np.ndarray, "side side 3"], float]:
    """The whole upright image squashed to a square, and its width over its height."""
    image, (width, height), values = _load(content, side)
    # Not ImageOps.exif_transpose: it turns the image at full size, and it rewrites the metadata,
    # which fails on the malformed tags of some cameras.
    orientation, extent = _orientation(image), _extent(image, values)
    if values is not None:
        low, high = window_of(extent, levels or {})
        scaled = np.nan_to_num((values.clip(low, high) - low) * (255 / (high - low)))
        alpha = image.getchannel("A") if "A" in image.mode else None
        image = Image.fromarray(np.rint(scaled).astype(np.uint8))
        if alpha:
            image.putalpha(alpha)
    if image.has_transparency_data:
        ground = Image.new(
            "RGBA", image.size, "black" if extent.kind == LIGHT_ON_CLEAR else "white"
        )
        image = Image.alpha_composite(ground, image.convert("RGBA"))
    image = image if image.mode == "RGB" else image.convert("RGB")
    square = image.resize((side, side), Image.Resampling.BILINEAR)
    if orientation in _TO_UPRIGHT:
        square = square.transpose(_TO_UPRIGHT[orientation])
    return np.array(square), height / width if orientation in (5, 6, 7, 8) else width / height


def inspect_image(content: Content) -> Extent:
    """Raises whatever `decode_image` would."""
    image, _, values = _load(content, 8)
    return _extent(image, values)


def _load(
    content: Content, side: int
) -> tuple[Image.Image, tuple[int, int], Float32[np.ndarray, "height width *colours"] | None]:
    """The image, perhaps reduced towards `side`; its whole size; and any values of over 8 bits."""
    image = _open(content) if isinstance(content, bytes) else content
    size, values, is_deep_colour = image.size, None, False
    if isinstance(content, bytes):
        is_deep_colour = ";16" in str(getattr(image, "tile", "")) and image.format in (
            "PNG",
            "TIFF",
        )
        image.draft(None, (side, side))
    image.load()
    if image.mode.startswith(("I", "F")):
        values = np.array(image, np.float32)
    elif is_deep_colour and image.mode in ("RGB", "RGBA"):
        # Pillow keeps only the upper byte of such colours, which leaves 12 bits nearly black.
        import imagecodecs

        decode: Any = imagecodecs.png_decode if image.format == "PNG" else imagecodecs.tiff_decode
        colours = decode(content)
        colours = colours if colours.shape[:2] == size[::-1] else np.moveaxis(colours, 0, -1)
        values = (colours[..., :3] if colours.shape[-1] > 2 else colours[..., 0]).astype(np.float32)
    if values is not None:
        values[~(np.abs(values) < 1e30) | np.isin(values, _NO_DATA)] = np.nan
    return image, size, values


def _extent(image: Image.Image, values: np.ndarray | None) -> Extent:
    if values is not None:
        sample = values[:: 1 + len(values) // 512]
        known = sample[~np.isnan(sample)]
        # Without the few extreme pixels that sensors have.
        low, high = np.quantile(known, [0.0005, 0.9995], method="nearest") if len(known) else (0, 0)
        return Extent(FLOATS if image.mode == "F" else INTEGERS, float(low), float(high))
    if image.has_transparency_data:
        grey, alpha = np.moveaxis(np.asarray(image.convert("RGBA").convert("LA")), -1, 0)
        # Light shapes would vanish on the usual white.
        if alpha.min() < 128 and alpha[grey < _LIGHT].sum() < 0.02 * alpha.sum():
            return Extent(LIGHT_ON_CLEAR)
    return Extent()


def _open(content: bytes) -> Image.Image:
    too_large = f"over the limit of {MAX_PIXELS // 10**6} megapixels"
    if content[4:8] == b"ftyp" and content[8:12] != b"avif":
        import pi_heif

        photo = pi_heif.open_heif(content)
        if photo.size[0] * photo.size[1] > MAX_PIXELS:
            raise ValueError(too_large)
        return photo.to_pillow()
    try:
        image = Image.open(io.BytesIO(content))
    except UnidentifiedImageError:
        raise ValueError("not an image that Pillow reads" if content else "empty file") from None
    except Image.DecompressionBombError:
        raise ValueError(too_large) from None
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(too_large)
    if image.format == "EPS":
        # Pillow would hand the file to Ghostscript, which runs it as a program.
        raise ValueError("PostScript, not an image")
    return image


def _orientation(image: Image.Image) -> int:
    with contextlib.suppress(SyntaxError, ValueError, TypeError, struct.error):
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1
