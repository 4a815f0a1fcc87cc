"""Passes: each takes IR and gives IR that computes the same bits."""

from distal.codegen.passes.expand import expand
from distal.codegen.passes.hoist import hoist
from distal.codegen.passes.outline import outline
from distal.codegen.passes.partition import partition
from distal.codegen.passes.prune import prune
from distal.codegen.passes.stage import stage
from distal.codegen.passes.vectorise import vectorise

__all__ = ["expand", "hoist", "outline", "partition", "prune", "stage", "vectorise"]
