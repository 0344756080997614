"""What fileloop remembers: the ledger, the kept files and the locks."""
