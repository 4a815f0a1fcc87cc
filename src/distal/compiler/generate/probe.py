"""Writes the check on coupling that `compiler/model/coupling.py` explains."""

from typing import NamedTuple

from distal import ir
from distal.compiler.generate.phases import write_phases
from distal.compiler.generate.site import Site
from distal.compiler.generate.statements import run
from distal.compiler.generate.workspace import Workspace
from distal.compiler.model.coupling import SCALE, Probe
from distal.compiler.model.statements import Fault
from distal.ir import FLOAT64, INT, Node

# The probe's growth is measured over the second half, by when the strongest mode leads.
_MULTIPLICATIONS = 16
# In radians a step: the most that any oscillation may turn, and what the advised step leaves.
_FASTEST_TURN, _SAFE_TURN = 0.7, 0.1
# With slower growth in a step, or next to no damping, it is an ordinary error of first order.
_LEAST_GROWTH = _LEAST_DAMPING = 2.0**-10


class _Products(NamedTuple):
    """The scalar products of the last three vectors p, q and r."""

    pp: Node
    pq: Node
    qq: Node
    pr: Node
    qr: Node
    rr: Node


def write_probe(site: Site, work: Workspace, probe: Probe) -> None:
    """Fail the unchecked replicas whose coupling is too strong for the step."""
    control = site.controls
    write_phases(site, work, probe.start)
    with ir.loop(0, _MULTIPLICATIONS + 1) as done:
        with site.each_replica() as replica:
            _find_scale(replica, probe)
            with ir.alone():
                before = ir.select(done > _MULTIPLICATIONS // 2, replica.of_slot("growth"), 1)
                growth = ir.select(done > _MULTIPLICATIONS // 2, replica.of_slot("scale"), 1)
                control.slots("growth")[replica.slot] = before * growth
        for phase in probe.renew:
            with site.each_cell(phase.group) as here:
                run(here.knowing({SCALE: here.of_slot("scale")}), phase.block)
        write_phases(site, work, probe.multiply)
    with ir.alone(), site.each_replica() as replica:
        with ir.when(replica.of_slot("unchecked") > 0):
            _judge(replica, probe)
        control.slots("unchecked")[replica.slot] = 0
        control["probing"] = 0


def _find_scale(site: Site, probe: Probe) -> None:
    """The largest entry of the product. Positive numbers are in the same order as their bits."""
    scales = site.controls.slots("scale")
    with ir.alone():
        scales[site.slot] = 1e-30
    for *_, place in probe.vectors:
        with ir.loop(0, site.layout.neurons[place.group].size, "team") as cell:
            size = abs(ir.convert(site.at(cell).load(place.symbol, FLOAT64), FLOAT64))
            ir.combine("max", ir.as_array_of(scales, INT), site.slot, ir.reinterpret(size, INT))


def _judge(site: Site, probe: Probe) -> None:
    group, products = probe.vectors[0][0].group, _scalar_products(site, probe)
    growth = site.of_slot("growth")
    for _ in range((_MULTIPLICATIONS // 2).bit_length() - 1):
        growth = _root(growth)
    # A mode that grows with no change of sign is the model's own doing.
    keeps_direction = products.qr > 0.9 * _root(products.qq * products.rr)
    overshoots = (growth > probe.limit) & ~keeps_direction
    with ir.when(overshoots, rarely=True):
        site.fail(Fault.COUPLING, group, growth)

    rate, turn, doubt = _leading_pair(products)
    # Holding the inputs adds turn**2 / 2 to the rate, which can make a damped oscillation grow.
    factor = _root((1 + rate) * (1 + rate) + turn * turn)
    is_damped = rate + doubt < -_LEAST_DAMPING * turn * turn
    is_fed = is_damped & (factor - doubt > 1 + _LEAST_GROWTH) & probe.is_linear
    with ir.when((is_fed | (turn - doubt > _FASTEST_TURN)) & ~overshoots, rarely=True):
        # The advised step takes away only a tenth of the damping.
        shortening = ir.select(is_fed, 5 * turn * turn / abs(rate), 0)
        site.fail(Fault.OSCILLATION, group, ir.greater(turn / _SAFE_TURN, shortening))


def _scalar_products(site: Site, probe: Probe) -> _Products:
    totals = [ir.Variable(ir.constant(0, FLOAT64)) for _ in _Products._fields]
    for places in probe.vectors:
        with ir.loop(0, site.layout.neurons[places[0].group].size) as cell:
            p, q, r = (ir.convert(site.at(cell).load(x.symbol, FLOAT64), FLOAT64) for x in places)
            terms = _Products(p * p, p * q, q * q, p * r, q * r, r * r)
            for total, term in zip(totals, terms, strict=True):
                total.value += term
    return _Products(*(total.value for total in totals))


def _leading_pair(products: _Products) -> tuple[Node, Node, Node]:
    """The leading eigenvalues as rate +- i turn, and their uncertainty. `turn` is NaN if real.

    If two modes lead, then r = a q + b p, and their eigenvalues solve x**2 = a x + b.
    """
    pp, pq, qq, pr, qr, rr = products
    area = pp * qq - pq * pq
    a, b = (qr * pp - pr * pq) / area, (pr * qq - qr * pq) / area
    # The added part stands for rounding, which decides the fit when p and q are all but parallel.
    misfit = abs(rr - a * qr - b * pr) / rr + 1e-12
    return a / 2, _root(-b - a * a / 4), _root(-b * misfit * pp * qq / area)


def _root(x: Node) -> Node:
    return ir.instruction("sqrt", x)
