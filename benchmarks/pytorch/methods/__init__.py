"""Each method once, on features, so that it serves fine-tuning and cached features alike.

Heads have the names and sizes that they have in `unida_jax.methods`, with its default options.
"""

from benchmarks.pytorch.methods.adversarial import UAN, PartialAlignment, SourceOnly
from benchmarks.pytorch.methods.base import Method, Sizes
from benchmarks.pytorch.methods.cmu import CMU
from benchmarks.pytorch.methods.dance import DANCE
from benchmarks.pytorch.methods.nscl import NSCL
from benchmarks.pytorch.methods.one_vs_all import MLNet, OVANet
from benchmarks.pytorch.methods.ssl import SimSiam
from benchmarks.pytorch.methods.uniot import UniOT

METHODS: dict[str, type[Method]] = {
    "source_only": SourceOnly,
    "uan": UAN,
    "partial_alignment": PartialAlignment,
    "cmu": CMU,
    "dance": DANCE,
    "ovanet": OVANet,
    "uniot": UniOT,
    "nscl": NSCL,
    "mlnet": MLNet,
    "ssl": SimSiam,
}


def build(name: str, sizes: Sizes) -> list[Method]:
    """The method and the add-ons of a name such as "uan+ssl"."""
    return [METHODS[part](sizes) for part in name.split("+")]
