# The table follows the folder. Run, delete inbox/york.csv, and run again: its rows are gone.
pipelines:
  stock:
    source:
      url: inbox
      on_missing: retract
