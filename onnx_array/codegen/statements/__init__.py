"""Writes the buffer level as LLVM IR: one kernel for each outermost loop or branch."""
