# fileloop on more than one machine. Every machine has this same file.
state:
  dir: ${FILELOOP_WORK}           # each machine's own working folder; it may be lost
  ledger: ${FILELOOP_LEDGER_URL}  # postgresql://user:password@host/ledger
  kept: ${FILELOOP_KEPT}          # a path that all machines share, or s3://bucket/kept

pipelines:
  sales:
    source:
      url: ${FILELOOP_INBOX}      # the same path on all machines, or an sftp:// or s3:// URL
    batch_files: 500              # a larger backlog is split into runs that read side by side
    target:
      url: ${FILELOOP_TARGET_URL} # postgresql://user:password@host/warehouse
