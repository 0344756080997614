"""Workbooks of every format, one sheet at a time, as a Grid.

calamine reads the values. The modules named after formats add only what it does not report.
"""

from fileloop_assets.readers.workbook.base import SheetInfo
from fileloop_assets.readers.workbook.book import Workbook
from fileloop_assets.readers.workbook.opening import is_workbook, open_workbook

__all__ = ["SheetInfo", "Workbook", "is_workbook", "open_workbook"]
