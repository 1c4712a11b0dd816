"""Decoding: any image as it comes, to upright 8-bit RGB."""

import contextlib
import io
import struct

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, UnidentifiedImageError

MAX_PIXELS = 120_000_000

# The last row needs a Pillow plug-in. Without one, such files are named as unreadable, not ignored.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".avif", ".tga"),
    *(".heic", ".heif", ".jxl"),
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


def decode_image(content: Content, side: int) -> tuple[UInt8[np.ndarray, "side side 3"], float]:
    """The whole upright image squashed to a square, and its width over its height."""
    image = _open(content) if isinstance(content, bytes) else content
    width, height = image.size
    if isinstance(content, bytes):
        image.draft(None, (side, side))
    image.load()
    # Not ImageOps.exif_transpose: it turns the image at full size, and it rewrites the metadata,
    # which fails on the malformed tags of some cameras.
    orientation = _orientation(image)
    square = _to_rgb(image).resize((side, side), Image.Resampling.BILINEAR)
    if orientation in _TO_UPRIGHT:
        square = square.transpose(_TO_UPRIGHT[orientation])
    return np.array(square), height / width if orientation in (5, 6, 7, 8) else width / height


def _open(content: bytes) -> Image.Image:
    too_large = f"over the limit of {MAX_PIXELS // 10**6} megapixels"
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


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns a 16-bit image white.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        ranges = (1, 255, 65535) if image.mode == "F" else (65535,)
        white = next((top for top in ranges if values.max() <= top), values.max())
        image = Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
