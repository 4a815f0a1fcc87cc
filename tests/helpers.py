import distal as dl
from distal.units import ms


def simulate(model, size=1, *, dt=0.1 * ms, seed=1, **options):
    """A simulation of one population, "cell"."""
    net = dl.Network()
    net.add("cell", model, size=size)
    return dl.Simulation(net, dt=dt, seed=seed, **options)


def plain(values):
    return getattr(values, "magnitude", values)
