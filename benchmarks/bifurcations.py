"""Time the two-variable bifurcation diagram of the decision circuit, and print one JSON line.

`seconds` runs from the model to the tables in a fresh process, the analysis's imports included.
"""

import json
import time

import distal as dl
from distal.units import nA

circuit = dl.models.decision_circuit(c=1.2)
wall, cpu = time.perf_counter(), time.process_time()
diagram = dl.analysis.bifurcations(
    circuit, over={"I0": (0.26 * nA, 0.44 * nA)}, within={"s_a": (0, 1), "s_b": (0, 1)}
)
seconds = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
print(json.dumps(seconds | {"found": diagram.points["kind"].value_counts().to_dict()}))
