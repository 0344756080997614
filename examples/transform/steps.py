"""A transform gets one file's rows as a typed frame, and returns a frame."""

import polars as pl


def with_share(frame: pl.DataFrame) -> pl.DataFrame:
    """Each row's share of its own file's amount."""
    return frame.with_columns(share=pl.col("amount") / pl.col("amount").sum())
