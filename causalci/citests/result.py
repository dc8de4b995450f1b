"""What a test returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np

from causalci import parameters


@dataclass(frozen=True)
class CIResult:
    """The outcome of testing x against y given z on `n` complete rows.

    `null` holds a resampling test's draws. An analytic null is in `distribution`, as the name of
    a `scipy.stats` distribution followed by its arguments.
    """

    statistic: float
    pvalue: float
    n: int
    null: np.ndarray | None = field(default=None, repr=False, compare=False)
    distribution: tuple[Any, ...] = field(default=(), repr=False)
    details: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)
    test: str = ""
    x: tuple[str, ...] = ()
    y: tuple[str, ...] = ()
    given: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.null is not None:
            self.null.flags.writeable = False

    @property
    def formula(self) -> str:
        given = f" | {' + '.join(self.given)}" if self.given else ""
        return f"{' + '.join(self.y)} ~ {' + '.join(self.x)}{given}"

    def rejects(self, alpha: float = 0.05) -> bool:
        """Whether independence is rejected at level `alpha`."""
        parameters.between("alpha", alpha)
        return self.pvalue <= alpha

    def summary(self) -> str:
        rows: dict[str, Any] = {"test": self.test, "formula": self.formula, "rows": self.n}
        if self.null is not None:
            rows["draws"] = len(self.null)
        rows |= {key.replace("_", " "): value for key, value in self.details.items()}
        if not np.isnan(self.statistic):
            rows["statistic"] = self.statistic
        rows["p-value"] = self.pvalue
        width = max(map(len, rows))
        return "\n".join(
            f"{key:<{width}}  {format(value, '.6g' if isinstance(value, float) else '')}"
            for key, value in rows.items()
        )

    def __str__(self) -> str:
        return self.summary()

    def plot(self, path: str | PathLike[str] | None = None, ax: Any = None) -> Any:
        """Draw the null distribution with the observed value; returns the matplotlib axes."""
        from scipy import stats

        from causalci.plotting import canvas

        with canvas(path, ax) as ax:
            observed, label = self.statistic, str(self.details.get("metric", "statistic"))
            if self.null is not None:
                ax.hist(self.null, bins="sturges", color="0.75", edgecolor="white", label="null")
                ax.set_ylabel("draws")
            else:
                if not self.distribution:
                    observed, label = self.pvalue, "p-value"
                name, *arguments = self.distribution or ("uniform",)
                null = getattr(stats, name)(*arguments)
                grid = np.linspace(null.ppf(0.002), null.ppf(0.999), 300)
                ax.fill_between(grid, null.pdf(grid), color="0.75", label="null")
                ax.set_ylabel("density")
            ax.axvline(observed, color="C3", linestyle="--", label="observed")
            ax.set_xlabel(label, parse_math=False)
            ax.set_title(f"{self.test}: {self.formula}, p = {self.pvalue:.3g}", parse_math=False)
            ax.legend(frameon=False)
        return ax
