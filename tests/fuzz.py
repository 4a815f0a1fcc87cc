"""Mutates model text and files for a while. Every outcome must be a result or a DistalError.

python tests/fuzz.py SECONDS [SEED]
"""

import io
import random
import re
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import savemat

import distal as dl
from distal.units import ms, mV

FORMATS = Path(__file__).parent / "formats"
CELL = {
    "equations": "dv/dt = (a*(1 - v/mV)*mV + g + I)/tau + mV*xi/sqrt(tau) : mV"
    " (unless refractory)\ndg/dt = -g/tau : mV\na = (v/mV + 4)/(1 - exp(-(v/mV + 4)/10)) : 1"
    "\nI : mV\nz : 1",
    "update": "k = clip(z, 0, 1); z = k**2 + poisson(a) % 3",
    "threshold": "v > 2*mV and not z < other.x",
    "reset": "v = -g if z else rand()*mV",
}
SYNAPSE = {
    "equations": "dc/dt = -c/(9*ms) : 1\ndw/dt = c*other.x/ms : 1\nI_post = w*v_pre : mV (summed)",
    "on_pre": "g_post += w*mV; c -= i/(1 + j)",
    "on_post": "c = max(c, z_post)",
}
TOKEN = re.compile(r"[\w.]+|\*\*|\s+|.", re.DOTALL)
EXTRAS = [
    "0",
    "1e308",
    "1e-320",
    "inf",
    "True",
    "t",
    "dt",
    "xi_b",
    "spike_count",
    "cells.v",
    "//",
    "\0",
]
EXTRAS += [
    "sqrt(",
    "log(",
    "exprel(",
    "int(",
    "abs(",
    "**0.5",
    "**-2",
    "**0",
    "99999999999",
    "é",
    "\\",
]
TOKENS = [
    t for part in (CELL, SYNAPSE) for text in part.values() for t in TOKEN.findall(text)
] + EXTRAS


def mutated_text(options, chance):
    name = chance.choice(list(options))
    tokens = TOKEN.findall(options[name])
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        at = chance.randrange(len(tokens))
        alike = [t for t in TOKENS if t[0].isalnum() == tokens[at][0].isalnum()]
        tokens[at : at + chance.choice([0, 1, 1, 1])] = [chance.choice(alike)]
    return options | {name: "".join(tokens)}


def try_text(chance, _):
    texts = [CELL, SYNAPSE]
    which = chance.randrange(2)
    texts[which] = mutated_text(texts[which], chance)
    yield texts[which]
    net = dl.Network()
    net.add("cells", dl.Model(**texts[0], parameters={"tau": 5 * ms}, refractory=1 * ms), 3)
    net.add("other", dl.Model("dx/dt = -x/ms : 1"))
    net.connect(
        "loop", "cells", "cells", dl.Synapse(**texts[1], bounds={"w": (0, 1)}), dl.AllToAll()
    )
    sim = dl.Simulation(net, dt=0.1 * ms, seed=1)
    sim["cells.v"] = 3 * mV
    sim.explain()
    # Compiling takes a thousand times as long as checking.
    if chance.random() < 0.01:
        sim.run(1 * ms)


def try_file(chance, folder):
    sample, read = chance.choice(READERS)
    content = bytearray(sample.read_bytes() if isinstance(sample, Path) else sample[1])
    for _ in range(chance.choice([1, 2, 8])):
        at = chance.randrange(len(content))
        content[at : at + chance.choice([1, 1, 1, 0, 50])] = bytes([chance.randrange(256)])
    path = folder / (sample.name if isinstance(sample, Path) else sample[0])
    path.write_bytes(
        content[: chance.randrange(len(content))] if chance.random() < 0.1 else content
    )
    yield path
    read(path)


def written(name, write, value):
    content = io.BytesIO()
    write(content, value)
    return name, content.getvalue()


TIMES = np.arange(1, 30) ** 1.5
READERS = [
    (FORMATS / "checkpoint-1.zip", dl.Simulation.load),
    (FORMATS / "results-1.nc", dl.storage.read_results),
    (FORMATS / "results-1.nc", dl.io.read_trains),
    (
        ("trials.csv", b"Task\ncoh;correct;RT (ms)\n" + b"0,1;1;512\n0,2;0;430,5\n" * 9),
        dl.io.read_trials,
    ),
    (
        ("spikes.csv", b"# cell 1\nneuron,trial,time\n" + b"1,1,0.5\n1,1,0.75\n2,2,1e-1\n"),
        dl.io.read_trains,
    ),
    (written("spikes.npy", np.save, TIMES), dl.io.read_trains),
    (written("spikes.mat", savemat, {"times": TIMES}), dl.io.read_trains),
    (
        written("spikes.xlsx", lambda to, table: table.to_excel(to), pd.Series(TIMES, name="time")),
        dl.io.read_trains,
    ),
]


def main(seconds, seed=0):
    chance, tally, seen = random.Random(seed), {"result": 0, "refused": 0, "fault": 0}, set()
    warnings.simplefilter("ignore")
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        while time.monotonic() < deadline:
            trial = chance.choices([try_text, try_file], [2, 1])[0](chance, Path(folder))
            given = next(trial)
            try:
                next(trial, None)
                tally["result"] += 1
            except dl.DistalError:
                tally["refused"] += 1
            except Exception as error:
                tally["fault"] += 1
                if (place := traceback.extract_tb(error.__traceback__)[-1][:2]) not in seen:
                    seen.add(place)
                    print(given, *traceback.format_exception(error, limit=-3), sep="\n")
    print(tally)
    return bool(tally["fault"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
