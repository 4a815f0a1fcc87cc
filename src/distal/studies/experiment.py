"""What a study is made of. Claims and figures are functions of an experiment's stored data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

Progress = Callable[[float], object]
"""Called with the fraction done."""


@dataclass(frozen=True)
class Claim:
    id: str
    claim: str
    paper: str
    measured: str
    criterion: str
    verdict: Literal["reproduced", "differs", "failed"]

    @staticmethod
    def judged(
        id: str,
        claim: str,
        *,
        paper: str,
        measured: str,
        criterion: str,
        met: Any,
        contradicts_paper: bool = False,
    ) -> "Claim":
        """A claim "differs" when our criterion is met and what it describes is not the paper's."""
        if not met:
            return Claim(id, claim, paper, measured, criterion, "failed")
        verdict: Literal["reproduced", "differs"] = "differs" if contradicts_paper else "reproduced"
        return Claim(id, claim, paper, measured, criterion, verdict)


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    method: str
    caption: str
    run: "Callable[[int, Progress], xr.Dataset]"
    """Takes the seed."""
    claims: "Callable[[xr.Dataset], list[Claim]]"
    draw: "Callable[[xr.Dataset], Figure]"


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    citation: str
    summary: str
    experiments: tuple[Experiment, ...]
