"""The `fileloop` command: parses, calls, prints."""
