"""DataFrames and Series of pandas and Polars, as a trace sees them. Nothing here imports either library."""
