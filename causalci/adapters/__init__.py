"""Our tests in other libraries' searches, and theirs in our oracle. Peers load on first use."""

from causalci.adapters.borrowed import from_causal_learn, from_hyppo, from_tigramite
from causalci.adapters.lent import to_causal_learn, to_dowhy, to_pgmpy

__all__ = [
    "from_causal_learn",
    "from_hyppo",
    "from_tigramite",
    "to_causal_learn",
    "to_dowhy",
    "to_pgmpy",
]
