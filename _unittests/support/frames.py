"""Holding results that may be tables against each other."""

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import scipy.sparse


def assert_alike(got, expected, tolerance=1e-12):
    assert type(got) is type(expected)
    if isinstance(expected, pd.Series | pd.DataFrame):
        compare = pd.testing.assert_series_equal if expected.ndim == 1 else pd.testing.assert_frame_equal
        compare(got, expected, rtol=tolerance, atol=tolerance)
    elif isinstance(expected, pl.Series | pl.DataFrame):
        compare = (
            pl.testing.assert_series_equal
            if isinstance(expected, pl.Series)
            else pl.testing.assert_frame_equal
        )
        compare(got, expected, rel_tol=tolerance, abs_tol=tolerance)
    elif isinstance(expected, tuple | list):
        for pair in zip(got, expected, strict=True):
            assert_alike(*pair, tolerance)
    elif scipy.sparse.issparse(expected):
        assert_alike(got.toarray(), expected.toarray(), tolerance)
    elif expected.dtype.kind == "f":
        np.testing.assert_allclose(got, expected, tolerance, tolerance, strict=True)
    else:
        assert (got.dtype, repr(got.tolist())) == (expected.dtype, repr(expected.tolist()))
