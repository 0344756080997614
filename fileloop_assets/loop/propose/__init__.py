"""What `fileloop init` makes of a folder: settings, and the doubts that it cannot settle."""
