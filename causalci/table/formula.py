"""Queries written as `y ~ x | z1 + z2`."""

import re

from causalci.errors import InputError

_NAME = r"\s*(?:`[^`]+`|[^`~|+\s](?:[^`~|+]*[^`~|+\s])?)\s*"
_SUM = rf"{_NAME}(?:\+{_NAME})*"
_FORMULA = re.compile(rf"({_SUM})~({_SUM})(\|(?:{_SUM}|\s*))?")


def parse_formula(formula: str) -> tuple[list[str], list[str], list[str]]:
    """The names in x, y and z. As in R's CCI, `y ~ x + z1 + z2` means `y ~ x | z1 + z2`."""
    match = _FORMULA.fullmatch(formula) if isinstance(formula, str) else None
    if match is None:
        raise InputError(
            f"Cannot read the formula {formula!r}. Write it as 'y ~ x | z1 + z2', with "
            "`backticks` around names that contain ~, | or +."
        )
    y, x, z = (
        [name.strip().strip("`") for name in re.findall(_NAME, part or "")]
        for part in match.groups()
    )
    return (x[:1], y, x[1:]) if match[3] is None and len(y) == 1 else (x, y, z)
