"""From Python functions to graphs: `jit`, `export` and control flow."""
