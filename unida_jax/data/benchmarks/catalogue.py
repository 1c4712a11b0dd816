"""The benchmarks: their domains, class orders, tasks and splits."""

import dataclasses
import itertools
from collections.abc import Mapping
from importlib import resources

from unida_jax.data.names import name_key
from unida_jax.data.splits import ClassSplit, Split, split_classes
from unida_jax.errors import check_choice

DomainPair = tuple[str, str]
"""A task by the names of its source and target."""
UNOFFICIAL = "so scores may not compare with published ones."
"""Ends the note about a copy that differs from the official one."""


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """The published facts about one benchmark.

    Attributes:
        classes: The order over which a split counts.
        sizes: The official number of images in each domain.
        tasks: The papers' (source, target) pairs.
        folder_names: What else its folder under `data_dir` is called in the wild.
        domain_aliases: Other names of its domains, beyond changes of case and separators.
        open_set: The known and unknown classes of an open-set split that is not a prefix.
        absent: Classes that a domain lacks in the official release.
    """

    name: str
    title: str
    classes: tuple[str, ...]
    sizes: Mapping[str, int]
    tasks: tuple[tuple[str, str], ...]
    splits: Mapping[str, Split]
    folder_names: tuple[str, ...] = ()
    domain_aliases: Mapping[str, str] = dataclasses.field(default_factory=dict)
    open_set: ClassSplit | None = None
    absent: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)

    @property
    def domains(self) -> tuple[str, ...]:
        return tuple(self.sizes)

    def find_domain(self, spelling: str) -> str | None:
        """The canonical name of a domain however it is spelled, or None if it is not one."""
        names = {**self.domain_aliases, **{domain: domain for domain in self.domains}}
        return {name_key(name): domain for name, domain in names.items()}.get(name_key(spelling))

    def class_split(self, split: Split) -> ClassSplit:
        """The class names that `split` selects."""
        if split.keeps_everything:
            return ClassSplit(self.classes, (), ())
        if self.open_set and split == self.splits["open"]:
            return self.open_set
        named = ", ".join(f"{name} {counts}" for name, counts in self.splits.items())
        choices = f" The usual splits of {self.title} are: {named}."
        return split_classes(split, self.classes, self.classes, self.classes, choices)


def get_benchmark(name: str) -> Benchmark:
    """The benchmark of that name, in any spelling such as `Office-31`."""
    key = name_key(name)
    check_choice("benchmark", key if key in BENCHMARKS else name, BENCHMARKS)
    return BENCHMARKS[key]


def _classes(name: str) -> tuple[str, ...]:
    return tuple(
        (resources.files("unida_jax.data.benchmarks") / "classes" / f"{name}.txt")
        .read_text()
        .split()
    )


def _pairs(*domains: str) -> tuple[tuple[str, str], ...]:
    return tuple((a, b) for a, b in itertools.product(domains, domains) if a != b)


_OFFICE31 = _classes("office31")

BENCHMARKS: dict[str, Benchmark] = {
    "office31": Benchmark(
        name="office31",
        title="Office-31",
        classes=_OFFICE31,
        sizes={"amazon": 2817, "dslr": 498, "webcam": 795},
        tasks=_pairs("amazon", "dslr", "webcam"),
        splits={"general": Split(10, 10, 11), "extreme": Split(5, 24, 2), "open": Split(10, 0, 11)},
        folder_names=("domain_adaptation_images", "office"),
        open_set=ClassSplit(_OFFICE31[:10], (), _OFFICE31[20:]),
    ),
    "officehome": Benchmark(
        name="officehome",
        title="Office-Home",
        classes=_classes("officehome"),
        sizes={"art": 2427, "clipart": 4365, "product": 4439, "real_world": 4357},
        tasks=_pairs("art", "clipart", "product", "real_world"),
        splits={"general": Split(10, 5, 50), "extreme": Split(10, 50, 5), "open": Split(25, 0, 40)},
        folder_names=("OfficeHomeDataset_10072016", "OfficeHomeDataset"),
        domain_aliases={"real": "real_world"},
    ),
    "visda": Benchmark(
        name="visda",
        title="VisDA-2017",
        classes=_classes("visda"),
        sizes={"train": 152_397, "validation": 55_388},
        tasks=(("train", "validation"),),
        splits={"general": Split(6, 3, 3), "extreme": Split(2, 8, 2), "open": Split(6, 0, 6)},
        folder_names=("visda2017", "visda17", "visda-c"),
        domain_aliases={"synthetic": "train", "val": "validation", "real": "validation"},
        open_set=ClassSplit(
            ("bicycle", "bus", "car", "motorcycle", "train", "truck"),
            (),
            ("aeroplane", "horse", "knife", "person", "plant", "skateboard"),
        ),
    ),
    "domainnet": Benchmark(
        name="domainnet",
        title="DomainNet",
        classes=_classes("domainnet"),
        # The cleaned train lists, which UniOT uses.
        sizes={
            "painting": 50_416,
            "real": 120_906,
            "sketch": 48_212,
            "clipart": 33_525,
            "infograph": 36_023,
            "quickdraw": 120_750,
        },
        tasks=_pairs("painting", "real", "sketch"),
        splits={"general": Split(150, 50, 145), "extreme": Split(50, 250, 45)},
        absent={"painting": ("t-shirt",)},
    ),
    "digits": Benchmark(
        name="digits",
        title="Digits",
        classes=tuple("0123456789"),
        sizes={"fonts": 1500, "handwritten": 1797},
        tasks=(("fonts", "handwritten"),),
        splits={"general": Split(6, 2, 2), "extreme": Split(2, 6, 2), "open": Split(6, 0, 4)},
    ),
}
