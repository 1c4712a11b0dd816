"""Your own two folders or .npz files: frozen SigLIP 2 features, and nothing to tune.

unida adapt SOURCE TARGET --workdir=runs/mine

docs/default-method.md says how it works and what to expect.
"""

from ml_collections import ConfigDict

from unida_jax.config import default_config


def get_config() -> ConfigDict:
    return default_config(method="cluster_matching", backbone="siglip2_base", frozen=True)
