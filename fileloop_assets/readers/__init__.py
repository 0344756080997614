"""Bytes to frames of text: delimited files and workbooks."""
