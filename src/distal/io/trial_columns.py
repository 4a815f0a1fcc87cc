"""Which column of a table of trials holds what, by the names that labs and their tools use."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from distal.errors import ArgumentError
from distal.io.headers import key
from distal.io.trial_rows import Selection, shown


def _spellings(*words: str) -> tuple[str, ...]:
    endings = ("", " idx", " id", " nr", " no", " num", " number", " name", " code", " nickname")
    return tuple(word + ending for word in words for ending in endings)


NAMES = {
    "strength": (
        *("strength", "coh", "coherence", "signed coherence", "signed coh", "motion coherence"),
        *("contrast", "signed contrast", "stimulus strength", "stim strength", "intensity"),
        *("evidence", "dot diff", "dot difference", "contrast difference", "ease"),
    ),
    "left": ("contrast left", "left contrast", "trial stim contrast left"),
    "right": ("contrast right", "right contrast", "trial stim contrast right"),
    "stimulus": ("stimulus", "stim"),
    "correct": (
        *("correct", "is correct", "correctness", "accuracy", "acc", "corr", "trial correct"),
        *("feedback type", "trial feedback type", "outcome"),
    ),
    "choice": (
        *("choice", "response", "resp", "decision", "response choice", "trial response choice"),
        *("key press", "button pressed", "response key", "answer"),
    ),
    "answer": (
        *("corr ans", "correct ans", "correct answer", "correct response", "correct resp"),
        *("corr resp", "correct choice", "correct key", "corr key", "correct side", "answer"),
    ),
    "side": (
        *("stimulus side", "stim side", "target side", "direction", "coherent direction"),
        *("motion direction", "position", "side", "category", "target"),
    ),
    "rt": (
        *("rt", "reaction time", "response time", "resp time", "latency", "rts", "rt dec"),
        *("rt decision", "rt dec conf", "reaction times", "response times", "trial response time"),
    ),
    "onset": ("stim on times", "trial stim on time", "go cue times", "trial go cue time"),
    "deadline": ("deadline",),
    "condition": (
        *("difficulty", "condition", "cond", "level", "congruency", "congruence", "congruent"),
        "split by",
    ),
    "subject": (
        *_spellings("subject", "subj", "participant", "observer", "animal", "monkey", "mouse"),
        *("rat", "sub", "sub id", "subject uuid", "ppt", "pid", "prolific pid", "worker id", "id"),
    ),
}
"""The names that are recognised for each role, in order of preference."""

PRACTICE = re.compile(r"(?<![a-z])(?:prac(?![a-z])|train(?:ing)?(?![a-z]))|practi[cs]e", re.I)

# PsychoPy and E-Prime name these columns after the component that took the response.
_PARTS = {"rt": "rt", "keys": "choice", "resp": "choice", "corr": "correct", "acc": "correct"}
_PARTS |= {"cresp": "answer"}
_PART = re.compile(rf"(.+)[._]({'|'.join(_PARTS)})", re.I)
_ROLES = ("strength", "correct", "choice", "rt", "onset", "condition", "deadline", "side")


@dataclass
class Columns:
    """A role that the table does not have is None."""

    strength: int | None = None
    contrasts: tuple[int, int] | None = None
    """The IBL's left and right, of which the difference is the signed strength."""
    stimulus: int | None = None
    """A strength, a side or a condition: its values tell which."""
    correct: int | None = None
    choice: int | None = None
    answer: int | None = None
    """The choice that would have been correct, under the choices' own labels."""
    sides: list[int] = field(default_factory=list)
    """Each may say which side was correct, under labels of its own."""
    rt: int | None = None
    onset: int | None = None
    deadline: int | None = None
    conditions: list[int] = field(default_factory=list)
    named: frozenset[str] = frozenset()
    """The roles that the user gave a column, or "none"."""


def find_columns(rows: Selection, options: Mapping[str, str | None]) -> Columns:
    """`options` has a column's name, "none" or None for each role that a user can name."""
    named = {role: name for role in _ROLES if (name := options.get(role)) is not None}
    given = {role: rows.column(name) for role, name in named.items() if name != "none"}
    for role, column in given.items():
        if others := [other for other in given if other != role and given[other] == column]:
            raise rows.error(
                f"the column {rows.name(column)} has two roles, {role} and {others[0]}. Name "
                "another."
            )

    def every(role: str) -> list[int]:
        if role in named:
            return [given[role]] if role in given else []
        found = (rows.table.find(name) for name in NAMES[role])
        free = (n for n in found if n is not None and n not in given.values())
        return [n for n in dict.fromkeys(free) if rows.filled(n).any()]

    def first(role: str) -> int | None:
        return next(iter(every(role)), None)

    at = {role: first(role) for role in ("strength", "correct", "choice", "answer", "rt")}
    # A column "answer" is the subject's only where nothing else says how they did.
    if at["choice"] == at["answer"]:
        at["answer" if at["correct"] is None else "choice"] = None
    if "choice" in given and "correct" not in named and at["correct"] is not None:
        # The user's choice may be another one than that which the table judges.
        at["correct"] = at["correct"] if _is_own_judge(rows, at) else None
    component = _component(rows, given, at["rt"] is not None or at["correct"] is not None)
    at |= {role: column for role, column in component.items() if role not in named}
    if at["strength"] is None and "strength" not in named:
        at["strength"] = _staircase(rows)
    left, right = first("left"), first("right")
    paired = left is not None and right is not None and "strength" not in named
    return Columns(
        strength=None if paired else at["strength"],
        contrasts=(left, right) if paired and left is not None and right is not None else None,
        stimulus=first("stimulus"),
        correct=at["correct"],
        choice=at["choice"],
        answer=None if "side" in given else at["answer"],
        sides=every("side"),
        rt=at["rt"],
        onset=first("onset"),
        deadline=first("deadline"),
        conditions=every("condition"),
        named=frozenset(named),
    )


def _is_own_judge(rows: Selection, at: Mapping[str, int | None]) -> bool:
    """A signed strength judges a choice by itself, and anything else needs the correctness."""
    strength = at["strength"]
    return strength is None or not any(level[0] == "-" for level in rows.levels(strength))


def _component(rows: Selection, given: Mapping[str, int], plain: bool) -> dict[str, int]:
    """The columns of the one component, such as `key_resp`, that took the task's responses."""
    parts: dict[str, dict[str, int]] = {}
    for column, name in enumerate(rows.table.names):
        if (match := _PART.fullmatch(name)) and rows.filled(column).any():
            parts.setdefault(match[1], {})[_PARTS[match[2].lower()]] = column
    parts = {stem: own for stem, own in parts.items() if len(own) > 1}
    for own in parts.values():
        if set(own.values()) & set(given.values()):
            return own
    # A plain "rt" or "correct" is the task's own, unless PsychoPy took it from the conditions.
    if not parts or (plain and not is_psychopy(rows)) or rows.table.find("rt") is not None:
        return {}

    def size(stem: str) -> int:
        return max(int(rows.filled(column).sum()) for column in parts[stem].values())

    stems = _preferring(parts, [stem for stem in parts if not PRACTICE.search(stem)])
    stems = _preferring(stems, [stem for stem in stems if "correct" in parts[stem]])
    # Newer versions repeat each column with the name of its loop in front.
    stems = [stem for stem in stems if not any(stem.endswith(f".{other}") for other in stems)]
    rivals = [stem for stem in stems if 2 * size(stem) > max(map(size, stems))]
    if len(rivals) > 1:
        names = [
            rows.table.names[parts[stem].get("rt", min(parts[stem].values()))] for stem in rivals
        ]
        raise ArgumentError(
            f"{rows.table.source} has responses of {len(rivals)} components: {shown(names)}. Name "
            "the one to fit with --rt (rt= in Python)."
        )
    return parts[rivals[0]]


def _staircase(rows: Selection) -> int | None:
    """PsychoPy stores a staircase's level under the name of its loop."""
    names = rows.table.names
    found = [n for n, name in enumerate(names) if name.endswith(".intensity")]
    found = [n for n in found if not PRACTICE.search(names[n]) and rows.filled(n).any()]
    return found[0] if len(found) == 1 and is_psychopy(rows) else None


def _preferring(every: Iterable[str], better: list[str]) -> list[str]:
    return better or list(every)


def loops(rows: Selection) -> list[int]:
    """PsychoPy's counters, each of which is filled on the rows of one loop."""
    names = rows.table.names
    return [n for n, name in enumerate(names) if key(name).endswith(("thisn", "thistrialn"))]


def is_psychopy(rows: Selection) -> bool:
    return bool(loops(rows)) or any(name.endswith(".keys") for name in rows.table.names)


def plugin_column(rows: Selection) -> int | None:
    """jsPsych has a row for each screen, and names its plugin."""
    clocked = rows.table.find("time elapsed", "internal node id") is not None
    return rows.table.find("trial type") if clocked else None
