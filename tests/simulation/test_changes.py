"""Writes and scheduled changes: their order, their cost, and bounds that move."""

import signal

import numpy as np
import pytest

import distal as dl
from distal.codegen.backends.cpu import Cpu
from distal.simulation import schedule
from distal.units import ms, second
from helpers import simulate

BOUNDED = dl.Model(
    "dx/dt = (drive - x)/tau : 1",
    parameters={"drive": 0, "tau": 5 * ms, "low": -1, "top": 1},
    bounds={"x": ("low", "top")},
)
SHAPES = pytest.mark.parametrize(("size", "replicas"), [(2, 3), (300, 2)])


def plastic(size, replicas):
    net = dl.Network()
    cells = net.add("cells", BOUNDED.replace(threshold="rand() < 0.1"), size=size)
    synapse = dl.Synapse(
        "dc/dt = -c/tau : 1\ndw/dt = c/ms : 1\nda/dt = -a/tau : 1",
        parameters={"tau": 5 * ms, "top": 1},
        bounds={"w": (0, "top")},
        on_pre="c += 0.1*a; a += 1; x_post += 0.01*w",
    )
    net.connect("link", cells, cells, synapse, dl.FixedOutdegree(1))
    return dl.Simulation(net, dt=0.1 * ms, seed=1, replicas=replicas)


@SHAPES
def test_random_schedules_equal_the_same_writes_between_runs(size, replicas, checked_addresses):
    scheduled, written = plastic(size, replicas), plastic(size, replicas)
    generator, changes = np.random.default_rng(size), []
    names = [
        "cells.x",
        "cells.drive",
        "cells.top",
        "cells.tau",
        "link.top",
        "link.tau",
        "link.w",
        "link.a",
    ]
    for _ in range(60):
        name, value = str(generator.choice(names)), generator.uniform(0.05, 0.3)
        value = value * 10 * ms if "tau" in name else value + 0.3 * ("top" in name)
        picks = {"replicas": [generator.integers(replicas)]}
        if name not in ("link.top", "link.tau") and generator.random() < 0.5:
            picks["neurons" if "cells" in name else "synapses"] = [1]
        changes.append((generator.integers(8), name, value, picks))
        scheduled.schedule(name, set=value, after=changes[-1][0] * ms, **picks)
    scheduled.run(8 * ms)
    for now in range(8):
        for _, name, value, picks in (change for change in changes if change[0] == now):
            written.write(name, value, **picks)
        written.run(1 * ms)
    for name in names:
        np.testing.assert_allclose(
            *(np.asarray(getattr(s[name], "m", s[name])) for s in (scheduled, written)), 1e-9
        )
    assert checked_addresses[0] > 0 or "GPU" in scheduled.explain()


@SHAPES
@pytest.mark.parametrize("group", ["cells", "link"])
def test_a_bound_that_is_lowered_holds_at_once_and_raising_it_restores_nothing(
    group, size, replicas
):
    sim, name = plastic(size, replicas), {"cells": "cells.x", "link": "link.w"}[group]
    sim[name] = 0.9
    sim.write(f"{group}.top", 0.2, replicas=[1])
    sim[f"{group}.top"] = 1
    assert (sim[name][0] == 0.9).all() and (sim[name][1] == 0.2).all()


def test_changes_due_together_are_made_in_the_order_of_the_calls(tmp_path):
    sim = simulate(BOUNDED.replace(parameters={"tau": 1e9 * second}))
    sim.schedule("cell.x", add=0, after=np.arange(1000) * ms)
    sim.schedule("cell.top", set=10, after=5 * ms)
    sim.run(1 * ms)
    for name, value in [("x", 8), ("top", 3), ("top", 20)]:
        sim.schedule(f"cell.{name}", set=value, after=4 * ms)
    sim.schedule("cell.x", add=4, after=4 * ms)
    sim.save(tmp_path / "waiting")
    for each in (sim, dl.Simulation.load(tmp_path / "waiting")):
        each.run(5 * ms)
        assert each["cell.x"].item() == pytest.approx(7)


def test_bounds_that_a_change_makes_cross_freeze_the_replica():
    sim = simulate(BOUNDED)
    sim.schedule("cell.low", set=2, after=1 * ms)
    for _ in range(2):
        with pytest.raises(dl.NumericalError, match="above its upper"):
            sim.run(5 * ms)
    sim["cell.low"] = 0
    sim.run(1 * ms)
    assert sim.t == 2 * ms


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs a timer signal")
def test_interrupts_neither_lose_a_change_nor_repeat_one():
    sim, interrupts = simulate(BOUNDED), 0
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    for wait in np.random.default_rng(0).uniform(1e-6, 3e-4, 500):
        sim.schedule("cell.drive", add=1, after=np.arange(20) * ms)
        end = sim.t + 20 * ms
        try:
            signal.setitimer(signal.ITIMER_REAL, wait if sim.t > 0 else 0)
            sim.run(20 * ms)
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            interrupts += 1
            sim.run(end - sim.t)
    signal.signal(signal.SIGALRM, usual)
    assert sim["cell.drive"] == 10_000 and interrupts > 0


def test_a_new_change_does_not_touch_the_many_that_are_waiting(monkeypatch):
    sim, sorted_counts = simulate(BOUNDED), []
    sim.schedule("cell.drive", add=1, after=np.arange(1000, 101_000) * ms)
    sim.run(1 * ms)
    sort = schedule._Table.of
    monkeypatch.setattr(
        schedule._Table,
        "of",
        lambda parts, n: sorted_counts.append(sum(len(p.rows) for p in parts)) or sort(parts, n),
    )
    for _ in range(300):
        sim.schedule("cell.drive", add=1)
        sim.run(1 * ms)
    assert max(sorted_counts) == 1 and sim["cell.drive"] == 300


def test_no_write_recorder_or_condition_compiles_the_step_again(monkeypatch, tmp_path):
    monkeypatch.setenv("DISTAL_CACHE_DIR", str(tmp_path))
    net, compiled, compile = dl.Network(), [], Cpu.compile
    net.add("cells", BOUNDED, size=777)
    net.add("clock", dl.Model("dx/dt = 1/ms : 1"))
    sim = dl.Simulation(net, dt=0.1 * ms, device="cpu")
    monkeypatch.setattr(
        Cpu, "compile", lambda cpu, unit: compiled.append(unit[0].name) or compile(cpu, unit)
    )
    sim.run(1 * ms)
    assert "advance" in compiled
    compiled.clear()
    sim["cells.drive"] = np.linspace(0, 1, 777)
    branch = sim.copy()
    for each in (sim, branch):
        each.run(1 * ms)
    assert compiled == []
    np.testing.assert_allclose(branch["cells.x"][0], np.linspace(0, 1, 777) * (1 - np.exp(-0.2)))
    sim.record("cells.x")
    for limit in (3, 4):
        sim.run(10 * ms, until=f"clock.x > {limit}")
    assert sorted(compiled) == ["observe", "stop"]
