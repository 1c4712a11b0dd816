"""The method of `unida adapt`."""
