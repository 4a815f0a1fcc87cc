import os
import subprocess
import sys

import pytest

SCRIPT = """
import pint
from distal.units import ms, mV
print(pint.get_application_registry().cache_folder is not None)
print((pint.Quantity(1, "hour") / ms).m_as(""), sorted(map(str, mV.compatible_units())))
"""


def start(cache, script=SCRIPT):
    """Whether the cache was used, and what the units gave."""
    env = os.environ | {"DISTAL_CACHE_DIR": str(cache)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    used, answers = printed.splitlines()
    return used == "True", answers


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    """From a program that used Pint first, and so keeps that registry."""
    used, answers = start(tmp_path_factory.mktemp("cache"), "import pint; pint.Unit('m')" + SCRIPT)
    assert not used and "3600000.0" in answers and "'volt'" in answers
    return answers


def test_a_new_cache_a_whole_one_and_an_altered_one_give_the_same_units(tmp_path, right):
    assert start(tmp_path) == start(tmp_path) == (True, right)
    altered = 0
    for file in tmp_path.glob("units-*/*.pickle"):
        # The number 60, as a pickle holds it.
        altered += file.read_bytes().count(b"K<")
        file.write_bytes(file.read_bytes().replace(b"K<", b"K="))
    assert altered and start(tmp_path) == (True, right)


def test_a_cache_that_cannot_be_made_is_left_out(tmp_path, right):
    (tmp_path / "file").touch()
    assert start(tmp_path / "file" / "cache") == (False, right)
