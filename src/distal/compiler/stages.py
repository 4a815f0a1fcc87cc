"""Cuts a loop's body into stages, after each round of long functions.

In one long body most instructions wait for an exponential, and the processor cannot look far enough
ahead to find other work. Short loops, one after another, keep it busy.
"""

import re
from collections.abc import Callable, Collection, Sequence

from distal.equations import functions as fn

_LONG = {"bernoulli", "power", *fn.OF_PURE_NUMBERS} - {"floor", "ceil", "int"}
_TEMPORARY = re.compile(r"\bx\d+\b")
_LOAD = re.compile(r"(s|noise)\[.*\]")


def staged(
    lines: Sequence[str], truths: Collection[str], relay: Callable[[int], str]
) -> list[list[str]]:
    """The lines of each loop. Values pass to a later one through `relay(0)`, `relay(1)` and so on.

    Each line assigns a temporary, once, or else stores something that no later line loads.
    `truths` are the temporaries that hold no number, but true or false.
    """
    names, sources = zip(*(line.split(" = ", 1) for line in lines), strict=True)
    numbers = {name: number for number, name in enumerate(names)}
    inputs = [[numbers[x] for x in _TEMPORARY.findall(text) if x in numbers] for text in sources]
    stages = _stage_numbers(inputs, [text.partition("(")[0] in _LONG for text in sources])

    bodies: list[list[str]] = [[] for _ in range(max(stages) + 1)]
    for line, stage in zip(lines, stages, strict=True):
        bodies[stage].append(line)
    relays: dict[int, str] = {}
    wanted = {(other, stage) for each, stage in zip(inputs, stages, strict=True) for other in each}
    for number, stage in sorted(pair for pair in wanted if stages[pair[0]] < pair[1]):
        name, source = names[number], sources[number]
        if not _LOAD.fullmatch(source):
            if number not in relays:
                relays[number] = relay(len(relays))
                bodies[stages[number]].append(f"{relays[number]} = {name}")
            source = relays[number] + " != 0" * (name in truths)
        # Ahead of any store, which may replace what is loaded again here.
        bodies[stage].insert(0, f"{name} = {source}")
    return bodies


def _stage_numbers(inputs: list[list[int]], is_long: list[bool]) -> list[int]:
    """A long function runs as early as it can, and everything else as late."""
    depths: list[int] = []
    for needed, long in zip(inputs, is_long, strict=True):
        depths.append(max((depths[other] for other in needed), default=0) + long)
    last = max(depths)
    stages = [depth - 1 if long else last for depth, long in zip(depths, is_long, strict=True)]
    for number in reversed(range(len(inputs))):
        for other in inputs[number]:
            stages[other] = min(stages[other], stages[number])
    return stages
