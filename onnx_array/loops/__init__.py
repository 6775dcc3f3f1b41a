"""Loop nests over buffers, and their schedules: what is hoisted, merged, vectorised and threaded."""
