# Each file is a full snapshot, so the table holds the newest one alone.
pipelines:
  stock:
    source:
      url: inbox
      select: latest
      latest_by: name               # default: modified
