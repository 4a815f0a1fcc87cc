"""Our own files. See docs/formats.md."""

from distal.storage.files import replacing
from distal.storage.results import FORMAT_VERSION, read_results, write_results

__all__ = ["FORMAT_VERSION", "read_results", "replacing", "write_results"]
