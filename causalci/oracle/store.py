"""Answers on disk, in an SQLite file that several processes can share."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from causalci.citests.result import CIResult
from causalci.errors import InputError

APPLICATION_ID = int.from_bytes(b"CaCI")
FORMAT_VERSION = 1

_SCHEMA = """CREATE TABLE answers (
    scope TEXT NOT NULL, query TEXT NOT NULL, result TEXT NOT NULL, draws BLOB,
    PRIMARY KEY (scope, query))"""
_FIELDS = ("statistic", "pvalue", "n", "distribution", "details", "test", "x", "y", "given")


class Store:
    """The answers of one `scope`: a digest of the data, the test with its parameters, the seed."""

    def __init__(self, path: str | PathLike[str], scope: str) -> None:
        self.path, self.scope = Path(path).expanduser().absolute(), scope
        with self._transaction("IMMEDIATE") as db:
            owner = db.execute("PRAGMA application_id").fetchone()[0]
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if owner != APPLICATION_ID and self.path.stat().st_size:
                raise sqlite3.DatabaseError("it is not a causalci cache")
            if version > FORMAT_VERSION:
                raise sqlite3.DatabaseError("a newer causalci wrote it")
            if not owner:
                db.execute(_SCHEMA)
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def get(self, keys: Sequence[str]) -> list[CIResult | None]:
        select = "SELECT result, draws FROM answers WHERE scope = ? AND query = ?"
        with self._transaction("DEFERRED") as db:
            rows = [db.execute(select, (self.scope, key)).fetchone() for key in keys]
        return [row and _decode(*row) for row in rows]

    def put(self, results: Mapping[str, CIResult]) -> None:
        rows = [(self.scope, key, *_encode(result)) for key, result in results.items()]
        with self._transaction("IMMEDIATE") as db:
            db.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?)", rows)

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[sqlite3.Connection]:
        """A connection for each transaction leaves one plain file and nothing to close."""
        try:
            with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as db:
                db.execute(f"BEGIN {mode}")
                yield db
                db.execute("COMMIT")
        except sqlite3.Error as error:
            raise InputError(f"Cannot use {self.path} as a cache: {error}.") from error


def _encode(result: CIResult) -> tuple[str, bytes | None]:
    fields = {name: getattr(result, name) for name in _FIELDS}
    text = json.dumps(fields, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
    return text, None if result.null is None else result.null.astype("<f8").tobytes()


def _decode(text: str, draws: bytes | None) -> CIResult:
    fields = json.loads(text)
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return CIResult(null=None if draws is None else np.frombuffer(draws, "<f8"), **fields)
