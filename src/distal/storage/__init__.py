"""Our own files. See docs/formats.md."""

from distal.storage import claims, exits
from distal.storage.checkpoints import read_checkpoint, read_checkpoint_label, write_checkpoint
from distal.storage.files import contents, refuse_existing, replacing, unused_name
from distal.storage.parts import chain, next_name
from distal.storage.results import read_parts, read_results, versions, write_results
from distal.storage.trees import Samples, free_name, group_node, merged, own_names
from distal.storage.values import digest, from_text, to_text

__all__ = [
    "Samples",
    "chain",
    "claims",
    "contents",
    "digest",
    "exits",
    "free_name",
    "from_text",
    "group_node",
    "merged",
    "next_name",
    "own_names",
    "read_checkpoint",
    "read_checkpoint_label",
    "read_parts",
    "read_results",
    "refuse_existing",
    "replacing",
    "to_text",
    "unused_name",
    "versions",
    "write_checkpoint",
    "write_results",
]
