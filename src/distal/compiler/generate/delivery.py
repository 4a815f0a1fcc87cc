"""Takes spikes along their synapses, at once or after a delay.

Spikes are delivered one after another, so each cell gets its inputs in one order on any device.
"""

from distal import ir
from distal.compiler.generate.site import Site
from distal.compiler.generate.statements import run
from distal.compiler.generate.synapses import outgoing_span, run_incoming, run_outgoing, wiring
from distal.compiler.generate.workspace import Workspace, each_spike, spike_count
from distal.compiler.model.phases import Deliver
from distal.ir import INT, Node


def deliver(site: Site, work: Workspace, phase: Deliver) -> None:
    plan = site.plan.projections[phase.group]
    population = plan.ends[phase.side].name
    if not site.plan.populations[population].model.spiking:
        return
    if phase.side == "post" or not plan.projection.is_delayed:
        has_spiked = spike_count(site, population)[0] > 0
        with ir.when(has_spiked), each_spike(site, work.spikes, population) as spike:
            _arrive(spike.at(**{phase.side: spike.elements[""]}), phase)
        return
    with ir.alone(), each_spike(site, work.spikes, population) as spike:
        _Queue(spike, phase).push()
    with site.each_replica() as here:
        queue = _Queue(here, phase)
        if plan.projection.delays_vary:
            queue.deliver_by_synapse()
        else:
            queue.deliver_arrived()


def _arrive(site: Site, phase: Deliver) -> None:
    if phase.at_synapse and phase.side == "pre":
        span = outgoing_span(site, phase.group)
        run_outgoing(site, phase.group, phase.at_synapse, span, phase.in_any_order)
    elif phase.at_synapse:
        run_incoming(site, phase.group, phase.at_synapse, phase.in_any_order)
    with ir.alone():
        run(site, phase.at_neuron)


class _Queue:
    """One replica's ring, whose length is a power of two.

    An entry is the step of the spike's last arrival, times the number of sources, plus its source.
    """

    def __init__(self, site: Site, phase: Deliver) -> None:
        group = phase.group
        self._site, self._phase, self._plan = site, phase, site.plan.projections[group]
        self._sources = self._plan.ends["pre"].size
        self._head, self._tail = site.counter(group, "head"), site.counter(group, "tail")
        self._delay = site.counter(group, "delay")[0]
        self._entries = ir.entry(f"queue:{group}", INT, site.row)
        self._length = ir.length(f"queue:{group}", 1)

    def push(self) -> None:
        site, tail = self._site, self._tail[0]
        place = tail & (self._length - 1)
        self._entries[place] = (site.clock + self._delay) * self._sources + site.elements[""]
        if self._plan.projection.delays_vary:
            self._cursors()[place] = 0
        self._tail[0] = tail + 1
        with ir.when(tail + 1 - self._head[0] + self._sources > self._length, rarely=True):
            site.controls.pause()

    def deliver_arrived(self) -> None:
        now, tail = self._site.clock * self._sources, self._tail[0]
        with ir.repeat():
            head = self._head[0]
            source = self._entries[head & (self._length - 1)] - now
            ir.go_on_if((head < tail) & (source < self._sources))
            _arrive(self._site.at(pre=source), self._phase)
            with ir.alone():
                self._head[0] = head + 1

    def deliver_by_synapse(self) -> None:
        """A spike stays queued for the longest delay, and reaches its synapses as they fall due.

        Its cursor only saves searching: 0 is always a valid one.
        """
        phase, latest = self._phase, self._site.clock + self._delay
        with ir.loop(self._head[0], self._tail[0]) as waiting:
            place = waiting & (self._length - 1)
            entry = self._entries[place]
            site, age = self._site.at(pre=entry % self._sources), latest - entry // self._sources
            first, last = outgoing_span(site, phase.group)
            begin = self._first_not_before(ir.greater(self._cursors()[place], first), last, age)
            stop = self._first_not_before(begin, last, age + 1)
            with ir.when(begin < stop):
                run_outgoing(site, phase.group, phase.at_synapse, (begin, stop), phase.in_any_order)
            with ir.alone():
                self._cursors()[place] = stop
                self._head[0] += ir.convert(ir.equal(age, self._delay), INT)

    def _first_not_before(self, start: Node, stop: Node, delay: Node) -> Node:
        synapse = ir.Variable(start)
        with ir.repeat():
            ir.go_on_if(synapse.value < stop)
            ir.go_on_if(wiring(self._site, self._phase.group, "delays", synapse.value) < delay)
            synapse.value += 1
        return synapse.value

    def _cursors(self) -> Node:
        return ir.entry(f"queue cursors:{self._phase.group}", INT, self._site.row)
