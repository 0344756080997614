"""Frame to frame, with no I/O: steps, pivot and types."""
