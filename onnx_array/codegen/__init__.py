"""Writes loop nests as LLVM IR."""
