"""Inside the step: from a batch to each view's features, by the backbone or by the adapter."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from unida_jax.data.augment.augmentation import perturb
from unida_jax.methods.context import Arrays, Features
from unida_jax.methods.interface.base import Phase
from unida_jax.models.heads import Adapter
from unida_jax.training.devices import Devices
from unida_jax.training.extractor import Extractor
from unida_jax.training.step import Batch


def encode_images(
    extractor: Extractor,
    devices: Devices,
    phase: Phase,
    variables: Arrays,
    batch: Batch,
    key: PRNGKeyArray,
) -> tuple[dict[str, Features], Arrays]:
    """One backbone pass per view, in order. Padding rows exist only in here."""
    features = {}
    for position, (name, view) in enumerate(phase.views.items()):
        canvases, aspects = batch.inputs[view.batch]
        rows, size = jnp.arange(len(canvases)), len(batch.indices[view.batch])
        view_key = jax.random.fold_in(key, position)
        images = extractor.images(view_key, rows, canvases, aspects, view.augmentation)
        output, updates = extractor.module.apply(
            variables,
            jax.lax.with_sharding_constraint(images, devices.split),
            train=phase.train_mode,
            mask=None if len(rows) == size else rows < size,
            mutable=["batch_stats"],
        )
        variables = {**variables, **updates}
        features[name] = jax.lax.with_sharding_constraint(output, devices.replicated)[:size]
    return features, variables["batch_stats"]


def encode_rows(
    phase: Phase, variables: Arrays, batch: Batch, key: PRNGKeyArray
) -> tuple[dict[str, Features], Arrays]:
    """Looks cached rows up and adapts them. Two views of an image never get the same copy."""
    views, indices = phase.views, batch.indices
    rows = {name: batch.inputs[view.domain][indices[view.batch]] for name, view in views.items()}
    for table, names in augmented_tables(phase).items():
        key, shift_key, *noise_keys = jax.random.split(key, 2 + len(names))
        items = indices[views[names[0]].batch]
        for position, name in enumerate(names):
            if table in batch.inputs:
                copies = batch.inputs[table]
                shift = jax.random.randint(shift_key, items.shape, 0, len(copies))
                rows[name] = copies[(shift + position) % len(copies), items]
            else:
                rows[name] = perturb(noise_keys[position], rows[name])
    with jax.default_matmul_precision("highest"):
        adapted: Any = Adapter().apply(variables, jnp.concatenate(list(rows.values())))
    return dict(zip(rows, jnp.split(adapted, len(rows)), strict=True)), {}


def augmented_tables(phase: Phase) -> dict[str, list[str]]:
    """The names of the views that need real augmentation, by the name of their table."""
    tables: dict[str, list[str]] = {}
    for name, view in phase.views.items():
        if view.augmentation.essential:
            tables.setdefault(f"{view.batch} {view.augmentation}", []).append(name)
    return tables
