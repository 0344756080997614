# Every branch saves report.xlsx in its own folder. Above the table stand the branch, the period
# and the unit. The header takes two rows, and the last row is a total.
pipelines:
  reports:
    source:
      url: inbox
      recursive: true
    read:
      header_row: [5, 6]            # "Sales" over "Plan" gives sales_plan
      footer_rows: 1
    columns:
      from_cells:
        branch: Branch              # the value beside this label
        period: {cell: A1, pattern: '\d{4}-\d{2}'}
        unit: B3
