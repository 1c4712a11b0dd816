"""Finding a benchmark's domain on disk, in the official layout or a common re-packing."""

from collections.abc import Sequence
from pathlib import Path

from unida_jax.data.benchmarks.catalogue import Benchmark
from unida_jax.data.names import name_key, some
from unida_jax.data.readers.image_folders import sub_folders
from unida_jax.errors import UserError

_MAX_ENCLOSING_FOLDERS = 2


def benchmark_folders(benchmark: Benchmark, data_dir: Path) -> list[Path]:
    """The folders that are named after the benchmark: in `data_dir`, and `data_dir` itself."""
    keys = {name_key(name) for name in (benchmark.name, *benchmark.folder_names)}
    named = [folder for folder in sub_folders(data_dir) if name_key(folder.name) in keys]
    named.sort(key=lambda folder: folder.name != benchmark.name)
    return named + [data_dir] * (name_key(data_dir.resolve().name) in keys)


def find_domain_folder(benchmark: Benchmark, domain: str, data_dir: Path) -> Path | None:
    """The folder of one domain, or None if there is no copy of it."""
    for root in benchmark_folders(benchmark, data_dir):
        level = sub_folders(root)
        for _ in range(_MAX_ENCLOSING_FOLDERS + 1):
            found = [folder for folder in level if benchmark.find_domain(folder.name) == domain]
            if len({folder.resolve() for folder in found}) > 1:
                raise UserError(
                    f"There are several copies of {domain}: {some(map(str, found))}. Keep one, or "
                    "name the folder itself in place of the domain."
                )
            if found:
                return found[0]
            # Never inside another domain: VisDA's `validation` has a class called `train`.
            enclosing = [f for f in level if not benchmark.find_domain(f.name) and f.name != "test"]
            level = [child for folder in enclosing for child in sub_folders(folder)]
    return None


def find_train_list(domain_folder: Path, domain: str) -> Path | None:
    """DomainNet's cleaned list of a domain, in any of the places where copies keep it."""
    places = ("", "txt", "domainnet/txt", "splits", "image_list", domain_folder.name, "..")
    candidates = (domain_folder.parent / place / f"{domain}_train.txt" for place in places)
    return next((path for path in candidates if path.is_file()), None)


def name_test_labels(
    benchmark: Benchmark, folders: Sequence[str] | None, labels: Sequence[str]
) -> Sequence[str]:
    """Names the integers of VisDA's test list, the one official list with no class folders."""
    if benchmark.name != "visda" or not all(x.startswith("trunk") for x in folders or [""]):
        return labels
    numbering = {str(number): name for number, name in enumerate(benchmark.classes)}
    return [numbering.get(label, label) for label in labels]
