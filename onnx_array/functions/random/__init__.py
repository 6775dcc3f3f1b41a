"""Random draws. A generator's state is a traced array, which each draw reads and then writes."""
