"""INBOX URL COUNT: three assets and a run for each of the first files, on a stock instance.

The runs are in this process, which is Dagster at its quickest: the daemon would start one for each.
"""

import sys
import time
from pathlib import Path

import dagster as dg
import polars as pl
from by_polars import append, pivoted

inbox, url, count = sys.argv[1:]
files = dg.DynamicPartitionsDefinition(name="files")


@dg.asset(partitions_def=files)
def raw(context: dg.AssetExecutionContext) -> str:
    return str(Path(inbox, context.partition_key))


@dg.asset(partitions_def=files)
def wide(raw: str) -> pl.DataFrame:
    return pivoted(Path(raw))


@dg.asset(partitions_def=files)
def loaded(wide: pl.DataFrame) -> None:
    append(wide, url)


(home := Path("dagster").resolve()).mkdir()
(home / "dagster.yaml").write_text("telemetry: {enabled: false}")
assets = dg.Definitions(assets=[raw, wide, loaded], jobs=[dg.define_asset_job("load")])
job = assets.resolve_job_def("load")
names = sorted(path.name for path in Path(inbox).iterdir())[: int(count)]
with dg.DagsterInstance.from_config(str(home)) as instance:
    instance.add_dynamic_partitions("files", names)
    times = []
    for name in names:
        started = time.perf_counter()
        job.execute_in_process(instance=instance, partition_key=name)
        times.append(time.perf_counter() - started)
# The first run also pays for imports and tables, which the rest of the folder would not.
Path("seconds.txt").write_text(str(sorted(times)[len(times) // 2] * len(times)))
