"""Inside the step: from a batch to each view's features, by the backbone or by the adapter."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from unida_jax.data.augment.augmentation import perturb
from unida_jax.methods.context import Arrays, Features
from unida_jax.methods.interface.base import Phase
from unida_jax.models.heads import Adapter
from unida_jax.models.layers.normalization import chain_updates
from unida_jax.platform.compiler import on_cpu
from unida_jax.training.devices import Devices
from unida_jax.training.extractor import Extractor
from unida_jax.training.step import Batch

type Images = Float[Array, "batch size size 3"]
type Pass = Callable[[Arrays, Images], tuple[Features, Arrays]]


def encode_images(
    extractor: Extractor,
    devices: Devices,
    phase: Phase,
    variables: Arrays,
    batch: Batch,
    key: PRNGKeyArray,
) -> tuple[dict[str, Features], Arrays]:
    """One backbone pass per view, in order. Padding rows exist only in here."""
    images, size = {}, len(next(iter(batch.indices.values())))
    for position, (name, view) in enumerate(phase.views.items()):
        pixels, aspects = batch.inputs[view.batch]
        rows, view_key = jnp.arange(len(pixels)), jax.random.fold_in(key, position)
        images[name] = extractor.images(view_key, rows, pixels, aspects, view.augmentation)

    def one_pass(variables: Arrays, images: Images) -> tuple[Features, Arrays]:
        output, updates = extractor.module.apply(
            variables,
            jax.lax.with_sharding_constraint(images, devices.split),
            train=phase.train_mode,
            mask=None if len(images) == size else jnp.arange(len(images)) < size,
            mutable=["batch_stats"],
        )
        output = jax.lax.with_sharding_constraint(output, devices.replicated)[:size]
        return output, updates.get("batch_stats", {})

    # A CPU is faster on what fits its cache, and the batches of several devices do not join.
    passes = _in_turn if on_cpu() or devices.mesh.size > 1 else _at_once
    tracked = [position for position, view in enumerate(phase.views.values()) if view.tracked]
    features, statistics = passes(one_pass, variables, list(images.values()), tracked)
    statistics = statistics if phase.train_mode else variables["batch_stats"]
    return dict(zip(images, features, strict=True)), statistics


def _in_turn(
    one_pass: Pass, variables: Arrays, views: list[Images], tracked: list[int]
) -> tuple[list[Features], Arrays]:
    """Each view's features, and the running statistics after the views at `tracked`."""
    features = []
    for position, images in enumerate(views):
        output, statistics = one_pass(variables, images)
        if position in tracked:
            variables = {**variables, "batch_stats": statistics}
        features.append(output)
    return features, variables["batch_stats"]


def _at_once(
    one_pass: Pass, variables: Arrays, views: list[Images], tracked: list[int]
) -> tuple[list[Features], Arrays]:
    """What `_in_turn` returns, from products over all the views, which fill an accelerator.

    BatchNorm still normalises each view by itself.
    """
    features, updated = jax.vmap(one_pass, (None, 0))(variables, jnp.stack(views))
    return list(features), jax.tree.map(
        lambda start, alone: chain_updates(start, [alone[position] for position in tracked]),
        variables["batch_stats"],
        updated,
    )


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
