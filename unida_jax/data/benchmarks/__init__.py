"""The public benchmarks: their facts, their layouts on disk, and downloads."""
