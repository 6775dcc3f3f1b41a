"""Python's own branches and loops, on conditions and counts that only a run can tell.

Each is recorded if that is exact. Else it is specialised to the call being traced, or unrolled. Else it is
refused.
"""
