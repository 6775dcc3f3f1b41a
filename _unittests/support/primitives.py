"""What tests need to know to call any element-wise primitive."""

import inspect

import numpy as np


def arity_of(op):
    if isinstance(op.evaluate, np.ufunc):
        return op.evaluate.nin
    return sum(x.kind != x.KEYWORD_ONLY for x in inspect.signature(op.evaluate).parameters.values())
