"""Devices and hosts change nothing. Each case is a real process, since JAX fixes them at start."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest

import unida_jax
from tests import variants
from tests.inspection import SMALL_IMAGES, assert_same_checkpoint
from tests.processes import ROOT
from unida_jax.config import flatten
from unida_jax.platform import hosts

# Hard selections amplify rounding, so runs are compared in float64, after few steps.
CONFIG = SMALL_IMAGES | {"precision": "float64", "steps": 3, "image_size": 8}
TRAIN_ALL = """
import json, sys, jax, unida_jax
from tests.inspection import BACKBONES, SHALLOW
BACKBONES["tiny"] = SHALLOW
assert jax.device_count() == int(sys.argv[1])
for folder, config in json.loads(sys.argv[2]).items():
    unida_jax.train(config, folder)
"""
EVERY = [*variants.METHODS, *variants.ADDONS]


def environment(devices, **more):
    return os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"} | more


def train_on(devices, configs, **variables):
    runs = json.dumps({str(folder): config for folder, config in configs.items()})
    command = [sys.executable, "-c", TRAIN_ALL, str(devices), runs]
    subprocess.run(command, cwd=ROOT, env=environment(devices, **variables), check=True)


@pytest.fixture(scope="module")
def every_method(tmp_path_factory):
    root = tmp_path_factory.mktemp("devices")
    for devices in (1, 4):  # Four do not divide the batch, so it is padded.
        configs = {root / f"{x.id}-{devices}": CONFIG | x.values[0] for x in EVERY}
        # These runs are all compilation. The flag changes rounding, so all of them need it.
        train_on(devices, configs, XLA_FLAGS="--xla_backend_optimization_level=0")
    return root


@pytest.mark.slow
@pytest.mark.xdist_group("every_method")
@pytest.mark.parametrize("name", [variant.id for variant in EVERY])
def test_every_method_ends_alike_on_more_devices(every_method, name):
    tolerance = 1e-4 if name == "cluster_matching" else 1e-7  # Its rule is kept in float32.
    assert_same_checkpoint(every_method / f"{name}-1", every_method / f"{name}-4", tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("devices", [2, 8])
def test_a_batch_of_36_divided_or_padded(devices, tmp_path, shallow_network, quick_compilation):
    config = CONFIG | {"method": "ovanet", "batch_size": 36}
    train_on(devices, {tmp_path / "several": config})
    unida_jax.train(config, tmp_path / "one")
    assert_same_checkpoint(tmp_path / "one", tmp_path / "several", 1e-7)


def start_hosts(workdir, *configs):
    if not socket.gethostbyname(socket.gethostname()).startswith("127."):
        pytest.skip("JAX's CPU collectives use the host's name, which is not on loopback here.")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    return [
        subprocess.Popen(
            [sys.executable, "-m", "unida_jax", "train", "--config=quickstart"]
            + [f"--workdir={workdir}"]
            + [f"--config.{name}={value}" for name, value in flatten(config).items()],
            env=environment(
                2,
                UNIDA_COORDINATOR=address,
                UNIDA_HOST=f"{index}/{len(configs)}",
                JAX_COORDINATOR_BIND_ADDRESS=address,
            ),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for index, config in enumerate(configs)
    ]


def finish(processes):
    try:
        return [(*p.communicate(timeout=600), p.returncode) for p in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.slow
def test_two_hosts_train_and_one_device_carries_on(tmp_path, quick_compilation):
    config = CONFIG | {"method": "dance", "horizon": 5, "eval_every": 2}
    outputs = finish(start_hosts(tmp_path / "hosts", config, config))
    assert [status for *_, status in outputs] == [0, 0], outputs
    assert all("H-score" in printed for printed, *_ in outputs)
    assert len(list((tmp_path / "hosts" / "tensorboard").iterdir())) == 1

    config = unida_jax.get_config("quickstart", **config)
    alone = unida_jax.train(config, tmp_path / "alone")
    assert_same_checkpoint(tmp_path / "alone", tmp_path / "hosts", 1e-7)
    assert unida_jax.load(tmp_path / "hosts").result["h_score"] == alone.result["h_score"]

    config.steps = 5
    runs = [unida_jax.train(config, tmp_path / name) for name in ("alone", "hosts")]
    assert_same_checkpoint(tmp_path / "alone", tmp_path / "hosts", 1e-7)
    assert [row["step"] for row in runs[1].history] == [1, 2, 3, 4, 5]


@pytest.mark.slow
def test_a_signal_to_one_host_saves_and_stops_both(tmp_path, quick_compilation):
    config = CONFIG | {"method": "dance", "horizon": 5, "steps": 10**6}
    processes, metrics = start_hosts(tmp_path, config, config), tmp_path / "metrics.jsonl"
    while not (metrics.exists() and metrics.stat().st_size) and processes[0].poll() is None:
        time.sleep(0.1)
    processes[1].send_signal(signal.SIGTERM)
    outputs = finish(processes)
    assert [status for *_, status in outputs] == [143, 143], outputs
    assert unida_jax.load(tmp_path).step == len(metrics.read_text().splitlines())


@pytest.mark.slow
def test_hosts_with_different_configs_are_refused(tmp_path):
    config = CONFIG | {"method": "source_only"}
    for _, message, status in finish(start_hosts(tmp_path, config, config | {"seed": 1})):
        assert status == 1
        assert "The hosts differ" in message


def test_a_malformed_host_setting_is_explained(monkeypatch):
    monkeypatch.setenv("UNIDA_COORDINATOR", "127.0.0.1:1")
    monkeypatch.setenv("UNIDA_HOST", "2/2")
    with pytest.raises(unida_jax.UserError, match="UNIDA_HOST=I/N"):
        hosts.connect()


COUNT_ALL_REDUCES = """
import jax, numpy as np
from unida_jax.models.backbones import build_backbone
from unida_jax.training.devices import Devices
network = build_backbone({"family": "resnet", "depths": [1, 1], "bottleneck": True}, "bfloat16")
devices, images = Devices.of(jax.devices()), np.ones((4, 16, 16, 3), np.float32)
variables = jax.eval_shape(network.init, jax.random.key(0), images)
gradient = jax.grad(lambda v, x: (network.apply(v, x, True, mutable=True)[0] ** 2).sum())
step = jax.jit(gradient, in_shardings=(None, devices.split), out_shardings=devices.replicated)
print(len(jax.tree.leaves(variables["batch_stats"])) // 2)
print(step.lower(variables, images).compile().as_text().count(" all-reduce("))
"""


@pytest.mark.slow
def test_batch_norm_takes_at_most_one_all_reduce_in_each_direction():
    command = [sys.executable, "-c", COUNT_ALL_REDUCES]
    layers, count = map(int, subprocess.check_output(command, env=environment(2)).split())
    assert layers < count <= 2 * layers
