"""fileloop: a folder of Excel and CSV files becomes one database table."""
