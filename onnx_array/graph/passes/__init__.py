"""Transformations of whole graphs, a file each."""
