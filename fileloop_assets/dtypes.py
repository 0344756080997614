"""The polars type of each column type, on which shaping and the targets agree."""

import polars as pl

from fileloop_assets.records import ColumnType, decimal_size

_DTYPES: dict[str, pl.DataType] = {
    "boolean": pl.Boolean(),
    "bigint": pl.Int64(),
    "double": pl.Float64(),
    "date": pl.Date(),
    "time": pl.Time(),
    "timestamp": pl.Datetime("us"),
    "timestamptz": pl.Datetime("us", "UTC"),
}


def dtype_of(kind: ColumnType) -> pl.DataType:
    size = decimal_size(kind)
    return pl.Decimal(*size) if size else _DTYPES.get(kind, pl.String())
