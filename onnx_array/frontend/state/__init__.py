"""What a function reads and writes outside itself: the guards on the former, the replay of the latter."""
