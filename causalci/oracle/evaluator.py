"""The part of an oracle that computes answers; it is all that a worker needs."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from causalci.citests.base import CITest
from causalci.citests.result import CIResult
from causalci.errors import InputError, TestFailedError, UntestableError
from causalci.table.sample import Query
from causalci.table.table import Table

Answer = CIResult | UntestableError


@dataclass(frozen=True)
class Evaluator:
    table: Table
    test: CITest
    seed: int

    def key(self, query: Query) -> str:
        return json.dumps([[self.table.names[i] for i in part] for part in query])

    def answer(self, query: Query) -> Answer:
        """The random stream and the roles of x and y come from the seed and the names alone."""
        digest = hashlib.blake2b(f"{self.seed} {self.key(query)}".encode(), digest_size=8).digest()
        seed, swap = divmod(int.from_bytes(digest), 2)
        x, y, given = query
        try:
            return self.test.answer(self.table, (y, x, given) if swap else query, seed)
        except UntestableError as error:
            return error.with_traceback(None)
        except Exception as error:
            xs, ys, zs = ([self.table.names[i] for i in part] for part in query)
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            raise TestFailedError(
                f"The test {self.test.label} failed on x = {', '.join(map(repr, xs))}, "
                f"y = {', '.join(map(repr, ys))}, z = {zs}: {kind}{error}"
            ) from error

    def answer_all(
        self, queries: Sequence[Query], seconds: float
    ) -> tuple[dict[Query, Answer], Sequence[Query], float, BaseException | None]:
        """The answers found in about `seconds`, the queries left, the time taken, and any error.

        The error is returned, not raised, so that the answers before it are kept.
        """
        start = time.perf_counter()
        answers: dict[Query, Answer] = {}
        failure = None
        try:
            for query in queries:
                answers[query] = self.answer(query)
                if time.perf_counter() - start > seconds:
                    break
        except (TestFailedError, KeyboardInterrupt) as error:
            failure = error
        return answers, queries[len(answers) :], time.perf_counter() - start, failure
