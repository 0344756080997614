# Loads a prefix in S3. Copy the files in upload/ there, then set the variable.
# Needs `pip install ".[s3]"`. Credentials come from where the AWS tools find them.
pipelines:
  sales:
    source:
      url: ${S3_URL}                # s3://bucket/incoming
    columns:
      from_path: '(?P<month>\d{4}-\d{2})'
    pivot:                          # each file on its own, so the months do not collide
      index: [store]
      names_from: metric
      values_from: value
