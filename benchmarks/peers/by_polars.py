"""Reading, pivoting and writing with polars, for the peers that use it."""

import polars as pl


def pivoted(path):
    frame = (
        pl.read_excel(path)
        if path.suffix == ".xlsx"
        else pl.read_csv(path, schema_overrides={"day": pl.Date})
    )
    wide = frame.pivot("metric", index=["store", "day"], values="value")
    return wide.with_columns(_file=pl.lit(path.name))


def stacked(paths):
    return pl.concat(map(pivoted, paths), how="diagonal_relaxed", rechunk=True).to_arrow()


def append(frame, url):
    """Each database's driver is imported only when it is the target."""
    if url.startswith("postgresql"):
        import adbc_driver_postgresql.dbapi

        with adbc_driver_postgresql.dbapi.connect(url) as server, server.cursor() as cursor:
            cursor.adbc_ingest("sales", frame.to_arrow(), mode="create_append")
            server.commit()
    else:
        import duckdb

        with duckdb.connect(url.removeprefix("duckdb:///")) as database:
            database.register("frame", frame.to_arrow())
            database.execute("CREATE TABLE IF NOT EXISTS sales AS FROM frame LIMIT 0")
            database.execute("INSERT INTO sales BY NAME FROM frame")
