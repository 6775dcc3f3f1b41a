"""`grad`, `vmap` and their kin: functions from graphs to graphs, and the wrappers that users call."""
