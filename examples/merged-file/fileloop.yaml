# No database: the files become one CSV file, in the order of their names.
pipelines:
  stock:
    source:
      url: inbox
    target:
      url: merged.csv               # or .parquet, .xlsx
      separator: ";"
      as_written: true              # headers and values as typed, and no added column
