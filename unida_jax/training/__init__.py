"""The state, batches, the step, the loop and devices, for any method."""
