"""The code location that workspace.yaml names."""
