import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    if "CAUSALCI_DATA" not in os.environ:
        pytest.skip("CAUSALCI_DATA does not name the folder of public data sets")
    return Path(os.environ["CAUSALCI_DATA"])
