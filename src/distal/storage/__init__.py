"""Our own files. See docs/formats.md."""

from distal.storage.checkpoints import read_checkpoint, read_checkpoint_label, write_checkpoint
from distal.storage.files import refuse_existing, replacing, unused_name
from distal.storage.parts import chain, next_name
from distal.storage.results import read_parts, read_results, versions, write_results
from distal.storage.trees import Samples, group_node, merged
from distal.storage.values import digest

__all__ = [
    "Samples",
    "chain",
    "digest",
    "group_node",
    "merged",
    "next_name",
    "read_checkpoint",
    "read_checkpoint_label",
    "read_parts",
    "read_results",
    "refuse_existing",
    "replacing",
    "unused_name",
    "versions",
    "write_checkpoint",
    "write_results",
]
