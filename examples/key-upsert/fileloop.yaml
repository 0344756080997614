# Files hold new and changed items. The table has one row for each, from the file modified last.
pipelines:
  stock:
    source:
      url: inbox
    target:
      key: [item]
