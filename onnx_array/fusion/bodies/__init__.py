"""From a graph with loops to the buffer level."""
