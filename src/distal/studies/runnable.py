"""Experiments with their settings open, in the form that `dl.sweep` takes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from distal import units
from distal.errors import ArgumentError, require_choice, require_count
from distal.simulation import on_device
from distal.studies.catalogue import NAMES
from distal.studies.experiment import Progress


class Setting(NamedTuple):
    default: Any
    """A whole number marks a count, which a simulation cannot mix between its replicas."""
    meaning: str
    fraction: bool = False
    """It lies from -1 to 1, and is often known as a percentage."""


@dataclass(frozen=True)
class Protocol:
    name: str
    summary: str
    settings: Mapping[str, Setting]
    run: Callable[[dict[str, Any], Any, int, Progress], Mapping[str, Any]]
    """Takes the settings as columns (counts as they are), replica ids, the seed and progress."""

    def converted(self, name: str, value: Any) -> Any:
        """The value in the setting's own unit, or an error that says why it does not fit."""
        default, _, fraction = self.settings[
            require_choice(name, self.settings, f"setting of {self.name}")
        ]
        unit = units.split(default, name)[1]
        numbers = units.magnitude(value, unit, f"The setting {name}")
        if not np.isfinite(numbers).all():
            raise ArgumentError(f"The setting {name} must be finite, but got {value}.")
        if fraction and (abs(numbers) > 1).any():
            beyond = numbers.flat[abs(numbers).argmax()]
            hint = f" For {beyond:g} percent, give {beyond / 100:g}." * bool(abs(beyond) <= 100)
            raise ArgumentError(
                f"The setting {name} is a fraction of at most 1 in size, and not in percent, but "
                f"got {beyond:g}.{hint}"
            )
        if not isinstance(default, int):
            return units.attach(numbers[()], unit)
        if (numbers != np.rint(numbers)).any() or (numbers < 1).any():
            raise ArgumentError(f"The setting {name} must be a count, but got {value}.")
        return numbers.astype(np.int64).tolist()


@dataclass(frozen=True)
class Sweepable:
    """It holds the protocol's name and not its code, so that it travels light to a worker."""

    name: str
    seed: int
    fixed: dict[str, Any] = field(default_factory=dict)
    device: str = "cpu"

    @property
    def separate(self) -> list[str]:
        return [k for k, s in protocols()[self.name].settings.items() if isinstance(s.default, int)]

    def __call__(
        self, settings: dict[str, Any], replicas: Any, progress: Progress = lambda _: None
    ) -> Mapping[str, Any]:
        chosen = protocols()[self.name]
        given = {k: s.default for k, s in chosen.settings.items()} | self.fixed | settings
        values = {name: chosen.converted(name, value) for name, value in given.items()}
        ones = np.ones(len(replicas))
        columns = {k: v if isinstance(v, int) else (v * ones)[:, None] for k, v in values.items()}
        with on_device(self.device):
            return chosen.run(columns, replicas, self.seed, progress)


def protocols() -> dict[str, Protocol]:
    folders = (
        import_module(f"distal.studies.{name.replace('-', '_')}.protocols") for name in NAMES
    )
    return {each.name: each for folder in folders for each in folder.PROTOCOLS}


def protocol(name: str, seed: int = 1, *, device: str = "cpu", **fixed: Any) -> Sweepable:
    """A shipped experiment to give to `dl.sweep`. `fixed` replaces the defaults of settings."""
    chosen = protocols()[require_choice(name, protocols(), "experiment")]
    values = {key: chosen.converted(key, value) for key, value in fixed.items()}
    return Sweepable(
        name,
        require_count(seed, "The seed", 0, 2**63 - 1),
        values,
        require_choice(device, ("cpu", "cuda"), "device"),
    )
