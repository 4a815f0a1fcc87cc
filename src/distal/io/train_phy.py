"""The folder that Kilosort writes and Phy edits, and its form in the ALF convention."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from distal.analysis.offers import Found, Reading, groups, listed, note
from distal.analysis.rasters import is_whole
from distal.analysis.trains import Train
from distal.errors import ArgumentError, require_choice
from distal.io.tables import read_table
from distal.io.train_arrays import numpy_arrays

_SAMPLES, _SECONDS = "spike_times.npy", "spikes.times.npy"
_CLUSTERS = {
    _SAMPLES: ("spike_clusters.npy", "spike_templates.npy"),
    _SECONDS: ("spikes.clusters.npy",),
}
_PARAMETERS = "params.py"
_LABELS = ("cluster_KSLabel.tsv", "cluster_groups.csv", "cluster_group.tsv")
"""The later ones overrule, since they hold what the user decided in Phy."""
_SAMPLE_RATE = re.compile(r"^sample_rate\s*=\s*([^#\n]*)", re.M)
_PLAIN_NUMBER = re.compile(r"(?:[\w.]*float\d*\()?(\d+(?:_\d+)*\.?\d*(?:[eE][-+]?\d+)?)\)?")


def sorted_times(path: Path) -> Path | None:
    """The file of times, if this is a sorter's folder or one of the files that make it."""
    folder = path if path.is_dir() else path.parent
    for times, clusters in _CLUSTERS.items():
        belongs = path.is_dir() or path.name in (times, *clusters, _PARAMETERS)
        # Anyone may call one train spike_times.npy.
        company = any((folder / name).exists() for name in (*clusters, _PARAMETERS))
        if belongs and (folder / times).exists() and (company or path.is_dir()):
            return folder / times
    return None


def in_phy(
    file: Path, reading: Reading, given_rate: float | None, label: str | None, every: bool
) -> Found:
    """The clusters with a `label`. Without one, noise is left out unless `every` is asked for."""
    times = _vector(file)
    present = [own for name in _CLUSTERS[file.name] if (own := file.with_name(name)).exists()]
    if not present:
        raise ArgumentError(
            f"{file.parent} lacks {_CLUSTERS[file.name][0]}, which says whose each spike is. Copy "
            f"it there too, or rename {file.name} if it holds one neuron."
        )
    clusters = _vector(present[0])
    if len(clusters) != len(times):
        raise ArgumentError(
            f"{file} has {len(times)} spikes, but {present[0].name} has {len(clusters)}. Take both "
            "from the same sorting."
        )
    per_second = 1.0
    if file.name == _SAMPLES:
        # Samples are whole, so other times have been converted by someone.
        per_second = _sample_rate(file.with_name(_PARAMETERS), given_rate) if is_whole(times) else 0
    labels = _labels(file.parent)

    def build(name: str, places: Any) -> Train:
        # All spikes are on one clock, so their order in the file says nothing.
        own, counts = np.unique(times[places], return_counts=True)
        if len(repeated := own[counts > 1]) and not reading.drop_repeats:
            raise ArgumentError(
                f"Cluster {name} has {len(repeated)} repeated time(s), the first being "
                f"{repeated[0]}. To count each once, add --drop-repeats (drop_repeats=True)."
            )
        train = Train(name, [own / (per_second or 1)], seconds=bool(per_second))
        train.label = labels.get(name, "unsorted" if labels else None)
        return train

    spikes = groups(clusters)
    kinds = {name: labels.get(name, "unsorted") for name in spikes}
    if label is not None:
        require_choice(label, set(kinds.values()), "label")
        spikes = {name: own for name, own in spikes.items() if kinds[name] == label}
    elif not every and (noise := [name for name in spikes if kinds[name] == "noise"]):
        note(f"Left out, as labelled noise: {listed(noise)}. For those, add --label noise.")
        spikes = {name: own for name, own in spikes.items() if kinds[name] != "noise"}
    for name, places in spikes.items():
        yield name, partial(build, name, places)


def _vector(file: Path) -> Any:
    (values,) = numpy_arrays(file).values()
    if values.dtype.kind not in "iuf" or values.size not in (0, *values.shape):
        raise ArgumentError(f"{file} must hold a number for each spike, but is {values.shape}.")
    return values.reshape(-1)


def _sample_rate(file: Path, given: float | None) -> float:
    """0 if unknown. The file is a Python program, so it is searched and never run."""
    text = file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
    lines = _SAMPLE_RATE.findall(text)
    number = _PLAIN_NUMBER.fullmatch(lines[-1].strip()) if lines else None
    stated = float(number[1]) if number else 0.0
    if 0 < stated < np.inf:
        if given not in (None, stated):
            raise ArgumentError(f"{file} has a rate of {stated:g}. Leave out --sample-rate.")
        return stated
    if not given:
        note(f"No plain number for sample_rate is found in {file}, so the times are in samples.")
    return 0.0


def _labels(folder: Path) -> dict[str, str]:
    labels: dict[str, str] = {}
    for file in (folder / name for name in _LABELS):
        # Phy writes a header alone until some cluster has a label.
        if file.is_file() and len(file.read_bytes().split()) > 2:
            table = read_table(file, ("cluster_id", "group", "KSLabel"))
            names, kinds = table.labels(0), table.columns[table.require("group", "KSLabel")]
            labels |= {name: own for name, own in zip(names, kinds, strict=True) if own}
    return labels
