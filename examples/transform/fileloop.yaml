# Steps between reading and writing: SQL expressions first, then your own polars code.
pipelines:
  orders:
    source:
      url: inbox
    columns:
      derive: {amount: "qty * price"}
      drop: [status]
    filter: "status <> 'cancelled'"
    transform: steps:with_share     # steps.py, beside this file; editing it reloads the files
