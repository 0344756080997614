"""What is particular to each database: connecting, its catalog, its types and its bulk load."""
