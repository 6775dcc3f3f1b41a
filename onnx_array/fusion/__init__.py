"""Decides which nodes share a loop nest, and which are written to memory."""
