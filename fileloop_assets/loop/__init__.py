"""What a run does, free of Dagster: look, ingest, publish, tidy."""
