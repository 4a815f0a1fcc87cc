"""Input past a stated limit is refused quickly and clearly, under a cap on memory and time."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource
import numpy as np
import distal as dl
from distal.units import ms, second

def network(size, rule, **options):
    net = dl.Network()
    cells = net.add("cells", dl.models.poisson(), size)
    net.connect("loop", cells, cells, dl.Synapse("w : 1", on_pre="w += 1"), rule, **options)
    return net

def simulation(*arguments, **options):
    return dl.Simulation(network(*arguments), dt=0.1 * ms, **options)

simulation(2, dl.OneToOne())
in_use = __import__("psutil").Process().memory_info().vms
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for attempt in (
    lambda: dl.Model("x : 1\\n" * 10**6),
    lambda: dl.Model("y = " + "+".join(["t/ms"] * 10_000) + " : 1"),
    lambda: dl.Model("y = " + "(" * 10_000 + "t/ms" + ")" * 10_000 + " : 1"),
    lambda: dl.Model("y = " + "(" * 20 + "(1 + t/ms)" + "**32)" * 20 + " : 1"),
    lambda: dl.Model("x0 : 1\\n" + "".join(f"x{k + 1} = sin(x{k}) : 1\\n" for k in range(3000))),
    lambda: network(10**12, dl.OneToOne()),
    lambda: network(10**6, dl.AllToAll()),
    lambda: network(10**6, dl.Where("i < j")),
    lambda: simulation(10**5, dl.FixedOutdegree(10**4), replicas=1000),
    lambda: simulation(2, dl.OneToOne(), replicas=10**12),
    lambda: dl.Simulation(network(2, dl.OneToOne(), delay=1e12 * second), dt=0.1 * ms),
    lambda: simulation(2, dl.OneToOne()).run(1e12 * second),
    lambda: simulation(1000, dl.OneToOne(), record="loop.w").run(1e6 * second),
):
    try:
        attempt()
        print("accepted")
    except dl.DistalError as error:
        print(str(error)[-250:].replace("\\n", " "))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_refusals_under_a_cap():
    lines = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).splitlines()
    phrases = ["limit is 100,000", "nested", "nested", "20,000 operations", "nested", "134,217,728"]
    phrases += [
        "2,147,483,647",
        "10,000,000,000",
        "GB",
        "67,108,864",
        "from 0 to",
        "from 0 to",
        "GB",
    ]
    assert [(p, line) for p, line in zip(phrases, lines, strict=True) if p not in line] == []
