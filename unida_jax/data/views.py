"""Descriptions of what a method wants to see of a batch. `augmentation.py` carries them out."""

from dataclasses import dataclass
from typing import Literal

DomainName = Literal["source", "target"]


@dataclass(frozen=True)
class Jitter:
    """How far each colour property may move, and for what share of images."""

    brightness: float
    """It is multiplied by a factor within this much of 1, as are the next two."""
    contrast: float
    saturation: float
    hue: float
    """The largest turn around the colour wheel, as a share of a full one."""
    rate: float = 0.8
    """The share of images that are changed."""


@dataclass(frozen=True)
class Augmentation:
    """A random crop, warp and recolouring. The defaults are a 7/8 crop and a flip."""

    keep_aspect: bool = False
    """Crop from the image in its own proportions, rather than from a square resize of it."""
    min_area: float | None = None
    """If set, the crop covers from this share to all of the image, at a ratio of 3/4 to 4/3."""
    anchor: tuple[float, float] | None = None
    """Fixes the crop's place as (down, right), each from 0 to 1."""
    flip: bool = True
    """Mirror half of the images, unless the config's `flip` is off."""
    rotation: float = 0.0
    """If not zero, rotate by up to so many degrees, and shift and scale by up to 10%."""
    shear: float = 0.0
    """In degrees; applies with `rotation`."""
    perspective_rate: float = 0.0
    """The share of images that get a random change of perspective."""
    jitter: Jitter | None = None
    """Random changes of colour."""
    grey_rate: float = 0.0
    """The share of images that are made grey."""
    blur_rate: float = 0.0
    """The share of images that are blurred."""
    essential: bool = False
    """Set it if the loss compares such views. A frozen run then caches their augmented features;
    otherwise it saves that work, and uses the features of the plain image."""

    def centred(self) -> "Augmentation":
        """The test-time view that goes with this one: the same resize, then the centre crop."""
        return Augmentation(keep_aspect=self.keep_aspect, anchor=(0.5, 0.5), flip=False)


SQUARE = Augmentation()
SHORT_SIDE = Augmentation(keep_aspect=True)


@dataclass(frozen=True)
class View:
    """One backbone pass. Views of the same domain and stream show the same images.

    Examples:
        >>> crop = unida_jax.Augmentation(min_area=0.5, jitter=unida_jax.Jitter(0.4, 0.4, 0.2, 0.1))
        >>> unida_jax.View("target", crop).batch == unida_jax.View("target").batch
        True
    """

    domain: DomainName
    """Either "source" or "target"."""
    augmentation: Augmentation = SQUARE
    """By default a random 7/8 crop of the square image, and a flip."""
    stream: int = 0
    """Another number draws another batch from the same domain."""
    tracked: bool = True
    """Whether the pass enters the running statistics of the backbone's BatchNorm, which predictions
    use. Turn it off for a view that looks unlike the images to be labelled."""

    @property
    def batch(self) -> str:
        """The name of the batch that this view shows."""
        return f"{self.domain}/{self.stream}"
