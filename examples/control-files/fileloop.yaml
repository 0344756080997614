# A file loads only once its companion is there and the companion's figures agree with it.
# Tuesday is short of a row, so it fails. Wednesday has no companion yet, so it waits.
pipelines:
  sales:
    source:
      url: inbox
      control_file: "{stem}.ctrl"
      control_patterns:             # the supplier's wording; key=value lines need no pattern
        rows: 'Records: (\d+)'
