"""Data from files or from the spec, as one typed table or as its totals by group.

`formats` splits a file into batches of raw cells. `scan` (for files) and `inline` (for the spec)
give each column its type, and yield the batches as a `DataTable` each. `read_table` joins those;
`read_totals` sums them as they pass, in memory that does not grow with the rows.
"""

from runner.data.files import Files
from runner.data.layouts import DATA_OPTIONS, Cell, Layout, Reading, RowRule, Totalled, Totals
from runner.data.reading import preview, read_table
from runner.data.table import Categorical, DataTable
from runner.data.totals import read_categories, read_totals
lazy from runner.data.pairs import read_pairs

__all__ = [
    "DATA_OPTIONS",
    "Categorical",
    "Cell",
    "DataTable",
    "Files",
    "Layout",
    "Reading",
    "RowRule",
    "Totalled",
    "Totals",
    "preview",
    "read_categories",
    "read_pairs",
    "read_table",
    "read_totals",
]
