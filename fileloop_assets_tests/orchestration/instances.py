"""Reading back what Dagster shows."""

import dagster as dg

from fileloop_assets.orchestration.keys import file_of

RAW, PIVOTED, SUMMARY = (dg.AssetKey(["sales", step]) for step in ("raw", "pivoted", "summary"))
_COLOURS = {"MATERIALIZED": "green", "FAILED": "red", "IN_PROGRESS": "busy"}


def colours(instance, asset):
    keys = instance.get_dynamic_partitions("sales_files")
    partitions = dg.DynamicPartitionsDefinition(name="sales_files")
    found = instance.get_status_by_partition(asset, keys, partitions) or {}
    return {file_of(key): _COLOURS[found[key].value] if found.get(key) else "grey" for key in keys}


def metadata(instance, asset, key=None):
    """The metadata of the latest materialization, as plain values."""
    wanted = dg.AssetRecordsFilter(asset, asset_partitions=[key] if key else None)
    [record] = instance.fetch_materializations(wanted, limit=1).records
    return {name: one.value for name, one in record.asset_materialization.metadata.items()}
