"""Strings, datetime64 and timedelta64: their tensors, and the overloads of array functions for them."""
