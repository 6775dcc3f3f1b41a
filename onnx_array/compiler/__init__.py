"""The order of passes, from a traced graph to a portable model or to a program with native kernels."""
