"""Prints a digest of several simulations. One seed must give the same on every processor."""

import hashlib

import numpy as np

import distal as dl
import shipped
from distal.units import ms
from helpers import plain


def scattered():
    """Functions and normal numbers on the host, stiff steps, and a matrix exponential."""
    model = dl.Model(
        """
        dv/dt = (x - k*v**3 + 0.1*poisson(40))/ms : 1
        dx/dt = (y - x)/tau + xi/sqrt(ms) : 1
        dy/dt = -(x + y)/tau : 1
        w = arctan(v) + abs(x)**1.3 + log1p(y**2)*tan(t/ms) : 1""",
        parameters={"k": 30, "tau": np.linspace(1, 3, 20) * ms},
        initial={"v": "exp(randn())", "x": "sin(i)"},
    )
    net = dl.Network()
    cells = net.add("cells", model.replace(threshold="x > 0.5"), size=20)
    rule = dl.Where("rand() < exp(-abs(i - j)/3)")
    kick = dl.Synapse(on_pre="y_post += 0.1*randn()")
    net.connect("link", cells, cells, kick, rule, delay="exp(0.5*randn())*ms")
    return net


def digest(net, precision):
    sim = dl.Simulation(net, dt=1 * ms, seed=7, replicas=3, precision=precision)
    sim.run(50 * ms)
    names = [f"{group}.{name}" for group, model in net.models.items() for name in model.variables]
    values = [plain(sim[name]) for name in names] + [sim.random("task").normal(size=5)]
    # Processors differ in the sign of the NaN that pads a replica's synapses.
    return hashlib.sha256(b"".join(np.nan_to_num(v).tobytes() for v in values)).hexdigest()[:16]


if __name__ == "__main__":
    for precision in ("float64", "float32"):
        print("cells", precision, digest(shipped.unconnected(1), precision))
        print("scattered", precision, digest(scattered(), precision))
    print("synapses", digest(shipped.connected(17), "float64"))
