"""Your own two folders or .npz files: frozen DINOv2 features, and nothing to tune.

unida adapt SOURCE TARGET --workdir=runs/mine

docs/default-method.md says how it works and what to expect.
"""

from ml_collections import ConfigDict

from unida_jax.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.method = "cluster_matching"
    config.backbone = "dinov2_small"
    config.frozen = True
    return config
