"""One run on several hosts. All compute the same state, and the first writes the run folder."""

import contextlib
import os
import re
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import Int

from unida_jax.errors import UserError
from unida_jax.platform.compiler import stop_caching


def connect() -> None:
    """Joins the hosts that UNIDA_COORDINATOR and UNIDA_HOST describe, before JAX first computes."""
    address = os.environ.get("UNIDA_COORDINATOR")
    if address or jax.distributed.is_initialized():
        # Only the first host stores programs. The others would later compile alone, and wait for
        # it in XLA's shared autotuning.
        stop_caching()
    if not address or jax.distributed.is_initialized():
        return
    # That service would take SIGTERM away from the loop, which saves on it.
    jax.config.update("jax_enable_preemption_service", False)
    if address == "auto":
        jax.distributed.initialize()
        return
    place = re.fullmatch(r"(\d+)/(\d+)", os.environ.get("UNIDA_HOST", ""))
    if not (re.fullmatch(r".+:\d+", address) and place and int(place[1]) < int(place[2])):
        raise UserError(
            "Set UNIDA_COORDINATOR to auto, or to the first host's NAME:PORT together with "
            "UNIDA_HOST=I/N, where I counts this host from 0 among N."
        )
    jax.distributed.initialize(
        address, int(place[2]), int(place[1]), cluster_detection_method="deactivate"
    )


def is_first() -> bool:
    """Whether this host is the one that writes."""
    return jax.process_index() == 0


def gather(*values: int) -> Int[np.ndarray, "hosts values"]:
    """Every host's values. Each waits here for all the others."""
    own = np.array(values, np.int32)
    return own[None] if jax.process_count() == 1 else multihost_utils.process_allgather(own)


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Ends the block on all hosts at once; a user's mistake on one is raised on all."""
    try:
        yield
    except UserError:
        gather(True)
        raise
    if (failed := np.flatnonzero(gather(False))).size:
        raise UserError(f"Host {failed[0]} has stopped. Its own message names the cause.")
