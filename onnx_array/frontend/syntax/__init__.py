"""From a function to the same function, with a call of a hook in place of each operation."""
