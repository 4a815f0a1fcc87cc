"""What a sweep costs beyond its simulation, and whether a streamed run's memory stays flat."""

import multiprocessing
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median

import numpy as np
import psutil

import distal as dl
from distal.units import ms, nA, second


def long_trials(settings, replicas):
    net = dl.Network()
    net.add("circuit", dl.models.decision_circuit())
    sim = dl.Simulation(net, dt=0.1 * ms, seed=1, replicas=replicas)
    sim["circuit.stimulus_a"] = settings["stimulus"][:, None]
    sim.run(60 * second)
    return {"s_a": sim["circuit.s_a"]}


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def sweep_overhead():
    stimuli = np.linspace(0, 0.02, 100) * nA
    members = {"stimulus": stimuli.repeat(100)}, np.tile(np.arange(100), 100)
    with tempfile.TemporaryDirectory() as folder:
        dl.sweep(long_trials, {"stimulus": stimuli[:1]}, store=f"{folder}/warm")
        bare, swept = [], []
        for repeat in range(3):
            direct, seconds = timed(long_trials, *members)
            bare.append(seconds)
            options = {"replicas": 100, "store": f"{folder}/{repeat}"}
            found, seconds = timed(dl.sweep, long_trials, {"stimulus": stimuli}, **options)
            swept.append(seconds)
            assert np.array_equal(found["s_a"].values.ravel(), direct["s_a"].ravel())
    bare, swept = median(bare), median(swept)
    print(f"10,000 members: bare {bare:.2f} s, swept {swept:.2f} s ({swept / bare - 1:+.1%})")


def peak_megabytes(seconds):
    """The largest resident size seen while 1000 neurons stream every step: 80 MB a second."""
    net, process, done, sizes = dl.Network(), psutil.Process(), threading.Event(), []
    cell = dl.models.leaky_integrate_and_fire("2*nA*randn()", I=0.2 * nA)
    net.add("cells", cell, size=1000)

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    with tempfile.TemporaryDirectory() as folder:
        sim = dl.Simulation(net, dt=0.1 * ms, record=["cells.v", "cells.spikes"], stream=folder)
        threading.Thread(target=watch).start()
        sim.run(seconds * second)
        done.set()
    return max(sizes) / 1e6


def streamed_memory():
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        # The first fills the kernel cache, as compiling takes memory too.
        _, short, long = pool.map(peak_megabytes, (1, 3, 30))
    print(f"Streaming: peak {short:.0f} MB for 0.24 GB of samples, {long:.0f} MB for 2.4 GB")


if __name__ == "__main__":
    sweep_overhead()
    streamed_memory()
