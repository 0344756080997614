# Each file ends with END, its number of rows and its total. That line is checked, and not loaded.
# Tuesday was cut off before its trailer, so it fails.
pipelines:
  sales:
    source:
      url: inbox
      control_patterns:
        rows: '^END,(\d+)'
        sum.qty: '^END,\d+,(\d+)'
    read:
      trailer: '^END,'
