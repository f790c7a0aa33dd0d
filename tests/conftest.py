import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of outside test data; docs/architecture.md says how to rebuild it."""
    folder = os.environ.get("ENVASSAY_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("ENVASSAY_TEST_DATA does not name a folder of outside test data")
    return Path(folder).resolve()
