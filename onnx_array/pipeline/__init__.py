"""`Pipeline`: the parts of a multi-part model, placed and stored together."""

from .parts import Pipeline

__all__ = ["Pipeline"]
