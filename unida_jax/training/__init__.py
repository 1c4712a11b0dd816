"""State, the step, the loop, sharding, the feature cache and checkpoints, for any method."""
