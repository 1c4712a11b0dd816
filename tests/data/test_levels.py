"""Images of more than 8 bits, against their 8-bit twins."""

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image

import unida_jax
from unida_jax.data.cache.image_cache import ImageCache
from unida_jax.data.readers.decoding import decode_image

RAMP = np.tile(np.linspace(0, 1, 16), (16, 1))
TWINS = [RAMP, 0.2 * RAMP, 0.5 + 0.3 * RAMP.T, 0.9 * RAMP.T]
FORMS = {
    "10 bits": lambda x: np.uint16(x * 1023),
    "12 bits": lambda x: np.uint16(x * 4095),
    "16 bits": lambda x: np.uint16(x * 65535),
    "12-bit colour": lambda x: np.uint16(x[..., None].repeat(3, 2) * 4095),
    "8 bits in 32": lambda x: np.int32(x * 255),
    "31 bits": lambda x: np.int32(x * 2e9),
    "signed": lambda x: np.int32(x * 4000 - 1000),
    "floats over 1": lambda x: np.float32(x * 1.02),
    "floats below 0": lambda x: np.float32(x - 0.02),
    "decibels": lambda x: np.float32(x * 25 - 30),
}


def write(folder, form, twins=TWINS):
    for number, twin in enumerate(twins):
        (place := folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        if (values := FORMS[form](twin)).ndim == 3:
            encode = imagecodecs.png_encode if number % 2 else imagecodecs.tiff_encode
            (place / f"{number}.tif").write_bytes(encode(values))
        else:
            Image.fromarray(values).save(place / f"{number}.tif")
    return folder


def check(domain, twins=TWINS):
    found = ImageCache(domain, 16).take(range(len(domain)))[0][..., 0]
    np.testing.assert_allclose(found, 255 * np.array([*twins[::2], *twins[1::2]]), atol=6)


@pytest.mark.parametrize("form", FORMS)
def test_they_decode_as_their_twins_and_keep_their_brightness(form, tmp_path, load):
    check(load(write(tmp_path / "s", form), "s").source)


def test_two_cameras_get_a_window_each_but_a_darker_target_stays_darker(tmp_path, load):
    task = load(write(tmp_path / "s", "16 bits"), write(tmp_path / "t", "10 bits"))
    check(task.source), check(task.target)
    darker = [0.5 * twin for twin in TWINS]
    check(
        load(write(tmp_path / "u", "decibels"), write(tmp_path / "v", "decibels", darker)).target,
        darker,
    )


def test_later_images_are_treated_as_the_target_was(tmp_path):
    folder = write(tmp_path / "s", "12 bits")
    run = unida_jax.adapt(folder, folder, tmp_path / "run", backbone="tiny", image_size=16)
    dark = Image.open(folder / "b/1.tif")
    alone = unida_jax.load(tmp_path / "run").embed([dark])
    np.testing.assert_allclose(alone[0], run.embed(folder)[2], atol=1e-4)


def test_light_shapes_on_transparency_lie_on_black():
    shape = Image.new("RGBA", (16, 16), "white")
    shape.putalpha(Image.fromarray(np.uint8(255 * RAMP)))
    np.testing.assert_allclose(decode_image(shape, 16)[0][..., 0], 255 * RAMP, atol=1)


def test_a_phone_photo_in_heic_stands_upright(tmp_path):
    photo, exif = (
        Image.fromarray(np.uint8(255 * RAMP)).resize((128, 64)).convert("RGB"),
        Image.Exif(),
    )
    exif[274] = 6
    pillow_heif.from_pillow(photo).save(tmp_path / "a.heic", exif=exif.tobytes(), quality=95)
    pixels, aspect = decode_image((tmp_path / "a.heic").read_bytes(), 16)
    assert aspect == 0.5
    np.testing.assert_allclose(pixels[..., 0], 255 * RAMP.T, atol=8)
