"""Calls of Python and of compiled libraries from a running graph, on real arrays and in program order."""
