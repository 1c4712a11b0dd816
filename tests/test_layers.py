"""Each package imports only from those below it."""

import ast
from pathlib import Path

import pytest

import unida_jax

ROOT = Path(unida_jax.__file__).parent
PLUMBING = {"errors", "files", "hashing", "platform"}
BELOW_TRAINING = {"losses", "models", "data", "methods", "evaluation", "config"}
MAY_IMPORT = {
    "platform": set(),
    "losses": set(),
    "models": {"losses"},
    "data": set(),
    "methods": {"losses", "models", "data"},
    "evaluation": {"data"},
    "training": BELOW_TRAINING,
    "runs": {*BELOW_TRAINING, "training"},
    "reporting": {*BELOW_TRAINING, "training", "runs"},
    "experiments": {*BELOW_TRAINING, "training", "runs", "reporting"},
}


def imported_packages(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if parts[0] == "unida_jax" and len(parts) > 1:
                    yield parts[1]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_downwards(package):
    files = list((ROOT / package).rglob("*.py"))
    assert files
    for file in files:
        assert set(imported_packages(file)) <= {package, *PLUMBING, *MAY_IMPORT[package]}, file
