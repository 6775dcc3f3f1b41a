"""The front end: it runs the user's Python for a trace, with the meaning that Python gives it.

`syntax/` rewrites each function so that its operations call `hooks`. `semantics/` has what those operations
mean on traced values, `state/` follows what they read and write outside the function, and `adapters/` has
the replacements for other libraries' functions. `control/` runs branches and loops, which `bodies/` records.
"""
