# Leeds sent January twice, under two names. The file modified last holds the rows.
# York has not sent February, and `fileloop status` says so.
pipelines:
  sales:
    source:
      url: inbox
      replace_by: [branch, month]
    columns:
      from_path: '(?P<branch>[a-z]+)_(?P<month>\d{4}-\d{2})'
    expect:
      values: {branch: [leeds, york]}
      per: [month]
