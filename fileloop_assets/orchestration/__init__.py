"""Everything that knows Dagster: assets, sensors, schedules, checks, the component."""
