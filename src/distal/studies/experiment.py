"""What a study is made of. Claims and figures are functions of an experiment's stored data."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, get_args

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from distal.studies.checks import Check

Progress = Callable[[float], object]
"""Called with the fraction done."""
Verdict = Literal["reproduced", "differs", "failed"]
Origin = Literal["paper", "added"]
"""It is "paper" only if the paper reports the result from its own simulation or figure."""
ORIGINS: dict[Origin, str] = {
    "paper": "Results that the papers report",
    "added": "Our additions, and what the papers never tested",
}


@dataclass(frozen=True)
class Claim:
    id: str
    claim: str
    paper: str
    measured: str
    criterion: str
    verdict: Verdict
    origin: Origin
    checks: "tuple[Check, ...]" = field(repr=False)

    @staticmethod
    def judged(
        id: str,
        claim: str,
        *,
        origin: Origin,
        paper: str,
        measured: str,
        criterion: str,
        checks: "Sequence[Check]",
        contradicts_paper: bool = False,
    ) -> "Claim":
        """A claim "differs" when our criterion is met and what it describes is not the paper's."""
        verdict: Verdict = "differs" if contradicts_paper else "reproduced"
        if not checks or not all(check.met for check in checks):
            verdict = "failed"
        return Claim(id, claim, paper, measured, criterion, verdict, origin, tuple(checks))

    @property
    def outcome(self) -> str:
        """The verdict as readers see it."""
        return outcome(self.origin, self.verdict)


def outcome(origin: Origin, verdict: Verdict) -> str:
    """What the paper never showed cannot be reproduced, so such a claim "holds"."""
    return "holds" if (origin, verdict) == ("added", "reproduced") else verdict


def tally(claims: Sequence[Claim]) -> dict[Origin, dict[str, int]]:
    """How many claims of each origin have each outcome."""
    found = Counter((claim.origin, claim.verdict) for claim in claims)
    return {
        origin: {outcome(origin, verdict): found[origin, verdict] for verdict in get_args(Verdict)}
        for origin in get_args(Origin)
    }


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
