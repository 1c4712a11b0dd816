"""The command line in a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]


def start(*arguments, prelude="", **environment):
    """Starts `unida`. `prelude` is Python that runs first in that process."""
    program = f"{prelude}\nfrom unida_jax.cli import main\nmain()"
    return subprocess.Popen(
        [sys.executable, "-c", program, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    output, errors = process.communicate(timeout=600)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def unida(*arguments, **settings):
    return finish(start(*arguments, **settings))


def training(fields, workdir):
    """The arguments that train flat config fields."""
    flags = [f"--config.{name}={value}" for name, value in fields.items()]
    return ["train", "--config=adapt", *flags, f"--workdir={workdir}"]


def wait_for(condition, process):
    """Returns as soon as the condition holds, which must be while the process lives."""
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)
