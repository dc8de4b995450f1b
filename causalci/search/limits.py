"""The jobs that PC refuses before it starts."""

import psutil

from causalci.errors import InputError
from causalci.oracle.oracle import Oracle

MAX_DEPTH = 100
# For tests that are run one by one. Those that answer batches take any table, of 10,000 columns.
MAX_COSTLY_COLUMNS = 2_000

BYTES_A_PAIR = 120  # the search's matrices and queries, and the correlations
BYTES_AN_ANSWER = 1_200
COPIES_OF_DATA = 2


def check_size(oracle: Oracle) -> None:
    table, test = oracle.table, oracle.ci_test
    columns = len(table.names)
    if test.reads_data and table.n_rows < (least := test.min_rows(table, 0)):
        raise InputError(
            f"Too few rows: the data has {table.n_rows}, and {test.label} needs {least}."
        )
    advice = "Use fewer columns" + ("" if oracle.cheap else ", or the fisherz or chi2 test")
    if not oracle.cheap and columns > MAX_COSTLY_COLUMNS:
        raise InputError(
            f"With {test.label}, PC takes at most {MAX_COSTLY_COLUMNS:,} columns, and the data has "
            f"{columns:,}. {advice}."
        )
    each_pair = BYTES_A_PAIR + (0 if oracle.cheap else BYTES_AN_ANSWER)
    needed = each_pair * columns * (columns - 1) // 2 + COPIES_OF_DATA * table.values.nbytes
    if needed > (free := psutil.virtual_memory().available):
        raise InputError(
            f"PC with {test.label} on {table.n_rows:,} rows and {columns:,} columns needs about "
            f"{needed / 1e6:,.0f} MB of memory, and {free / 1e6:,.0f} MB are free. "
            f"{advice}, or a sample of the rows."
        )
