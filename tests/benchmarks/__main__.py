"""`python tests/benchmarks [NAME ...]` runs the benchmarks whose names contain a NAME, or all."""

import sys
import warnings
from importlib import import_module
from pathlib import Path

from harness import BENCHMARKS, Skipped

warnings.simplefilter("ignore")
for module in sorted(Path(__file__).parent.glob("[a-z]*.py")):
    import_module(module.stem)
for name, function in BENCHMARKS.items():
    if any(wanted in name for wanted in sys.argv[1:] or [""]):
        print(f"\n# {name}", flush=True)
        try:
            function()
        except (Skipped, ModuleNotFoundError) as reason:
            print(f"skipped: {reason}")
