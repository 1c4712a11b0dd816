import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from unida_jax.data.readers import decoding
from unida_jax.data.readers.decoding import decode_image


def encode(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "expected"),
    [
        ("L", 100, "JPEG", 100),
        ("1", 1, "PNG", 255),
        ("P", (200, 10, 10), "GIF", (200, 10, 10)),
        ("RGBA", (0, 0, 0, 0), "PNG", 255),
        ("RGBA", (0, 0, 255, 128), "WEBP", (127, 127, 255)),
        ("LA", (0, 0), "PNG", 255),
        ("CMYK", (255, 0, 0, 0), "JPEG", (0, 255, 255)),
        ("I;16", 100 * 257, "PNG", 100),
        ("I;16B", 100 * 257, "TIFF", 100),
        ("I", 100 * 257, "TIFF", 100),
        ("F", 0.5, "TIFF", 128),
    ],
)
def test_colour_modes(mode, colour, kind, expected):
    pixels, aspect = decode_image(encode(Image.new(mode, (40, 20), colour), kind), 8)
    assert (pixels.shape, pixels.dtype, aspect) == ((8, 8, 3), np.uint8, 2)
    np.testing.assert_allclose(pixels, np.broadcast_to(expected, pixels.shape), atol=3)


def test_a_transparent_palette_entry_is_white():
    assert decode_image(encode(Image.new("P", (4, 4)), "PNG", transparency=0), 4)[0].min() == 255


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(kind, orientation):
    corners = np.array([[0, 80], [160, 240]], np.uint8)
    image = Image.fromarray(corners).resize((64, 32), Image.Resampling.NEAREST)
    exif = Image.Exif()
    exif[274] = orientation
    content = encode(image, kind, exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")
    pixels, aspect = decode_image(content, 32)
    assert aspect == (0.5 if orientation > 4 else 2)
    expected = np.asarray(upright.resize((32, 32), Image.Resampling.BILINEAR), int)
    np.testing.assert_allclose(pixels, expected, atol=2)


def test_thirty_megapixels():
    pixels, aspect = decode_image(encode(Image.new("L", (6500, 4900), 90), "JPEG"), 224)
    assert (pixels.shape, pixels.mean(), aspect) == ((224, 224, 3), 90, 6500 / 4900)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 60_000])
def test_the_pixel_limit_is_checked_on_the_header(side):
    assert side**2 > decoding.MAX_PIXELS
    with pytest.raises(ValueError, match="120 megapixels"):
        decode_image(f"P6 {side} {side} 255 ".encode(), 8)
