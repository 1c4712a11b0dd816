"""Planning a run, its identity, its folder and checkpoints; loading and predicting."""
