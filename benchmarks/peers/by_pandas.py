"""Reading and pivoting with pandas."""

import pandas as pd


def pivoted(path):
    frame = pd.read_excel(path, engine="calamine") if path.suffix == ".xlsx" else pd.read_csv(path)
    wide = frame.pivot(index=["store", "day"], columns="metric", values="value")
    return wide.reset_index().assign(_file=path.name)


def stacked(paths):
    wide = pd.concat(map(pivoted, paths), ignore_index=True)
    return wide.assign(day=pd.to_datetime(wide["day"]))
