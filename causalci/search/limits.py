"""The jobs that the searches refuse before they start, and how long they persist."""

from collections.abc import Callable

import psutil

from causalci.errors import InputError
from causalci.oracle.oracle import Oracle
from causalci.table.table import Table

MAX_DEPTH = 100
# For tests that are run one by one. Those that answer batches take any table, of 10,000 columns.
MAX_COSTLY_COLUMNS = 2_000
# For a linear model with the entropy or tanh measure, and for any other.
MAX_LINGAM_COLUMNS, MAX_COSTLY_LINGAM_COLUMNS = 2_000, 500

BYTES_A_PAIR = 120  # the search's matrices and queries, and the correlations
BYTES_AN_ANSWER = 1_200
COPIES_OF_DATA = 2
# An adaptive test costs about (rows + 500)(depth + 1)² of these; this many take a few seconds.
WORK_A_COLUMN = 1.5e6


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
    _check_memory(f"PC with {test.label}", table, needed, advice)


def patience_for(table: Table) -> Callable[[int], float]:
    """Counted in tests and not in seconds, so that the graph is the same on any machine."""
    work = WORK_A_COLUMN * max(len(table.names), 10) / (table.n_rows + 500)
    return lambda depth: max(work / (depth + 1) ** 2, 2.0 * len(table.names))


def check_lingam_size(table: Table, cheap: bool) -> None:
    advice = "Use fewer columns"
    if len(table.names) > (most := MAX_LINGAM_COLUMNS if cheap else MAX_COSTLY_LINGAM_COLUMNS):
        raise InputError(
            f"With these settings DirectLiNGAM takes at most {most:,} columns, and the data has "
            f"{len(table.names):,}. {advice}, or PC with the fisherz test."
        )
    _check_memory("DirectLiNGAM", table, COPIES_OF_DATA * table.values.nbytes, advice)


def _check_memory(job: str, table: Table, needed: int, advice: str) -> None:
    if needed > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{job} on {table.n_rows:,} rows and {len(table.names):,} columns needs about "
            f"{needed / 1e6:,.0f} MB of memory, and {free / 1e6:,.0f} MB are free. "
            f"{advice}, or a sample of the rows."
        )
