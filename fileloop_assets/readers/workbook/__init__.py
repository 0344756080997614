"""Workbooks of every format, one sheet at a time, as a Grid."""

from fileloop_assets.readers.workbook.base import SheetInfo
from fileloop_assets.readers.workbook.opening import Workbook, is_workbook, open_workbook

__all__ = ["SheetInfo", "Workbook", "is_workbook", "open_workbook"]
