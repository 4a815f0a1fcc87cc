import os
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


def pytest_configure(config):
    # Kernels are cached beside pytest's own cache, and not among the user's.
    os.environ.setdefault("DISTAL_CACHE_DIR", str(config.rootpath / ".pytest_cache" / "kernels"))


@pytest.fixture
def recordings():
    """The folder of other people's recordings, which the project does not include."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("DISTAL_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("set DISTAL_TEST_DATA to a folder with the public recordings")
    return folder
