"""The checkpoint file: a zip archive of JSON and NumPy arrays, each with a checksum."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from distal.errors import DistalError, StorageError
from distal.storage.files import replacing
from distal.storage.results import versions
from distal.storage.values import Decoder, Encoder

FORMAT_VERSION = 2
_HEADER, _CONTENT = "distal-checkpoint.json", "content.json"
# NumPy's own limit would refuse an array with a few hundred named fields, which it does save.
_LONGEST_HEADER = 2**24


def write_checkpoint(content: dict[str, Any], label: str, path: Path) -> None:
    """`label` says which simulation this is, and can be read without the rest."""
    encoder = Encoder()
    encoded = {name: encoder.encode(value, f"sim.{name}") for name, value in content.items()}
    arrays = encoder.arrays
    header = {"format": FORMAT_VERSION, "label": label, "arrays": len(arrays), **versions()}
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        # With no dates in it, the same checkpoint has the same bytes, as a sweep's store expects.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1))
        archive.writestr(zipfile.ZipInfo(_CONTENT), json.dumps(encoded))
        for number, array in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_checkpoint(path: Path) -> dict[str, Any]:
    with _opened(path) as (archive, header):
        arrays = []
        for number in range(header["arrays"]):
            with archive.open(f"arrays/{number}.npy") as member:
                arrays.append(np.lib.format.read_array(member, max_header_size=_LONGEST_HEADER))
                # The checksum is tested when the end is reached.
                member.read()
        decoder = Decoder(arrays)
        return {k: decoder.decode(v) for k, v in json.loads(archive.read(_CONTENT)).items()}


def read_checkpoint_label(path: Path) -> str | None:
    """None if the file is not a checkpoint that this version could have written."""
    try:
        with _opened(path) as (_, header):
            return str(header["label"])
    except StorageError:
        return None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    try:
        with zipfile.ZipFile(path) as archive:
            if _HEADER not in archive.namelist():
                raise StorageError(f"{path} is not a distal checkpoint. Make one with sim.save.")
            header = json.loads(archive.read(_HEADER))
            if header["format"] > FORMAT_VERSION:
                raise StorageError(
                    f"{path} has the newer format {header['format']}. Upgrade distal to load it."
                )
            yield archive, header
    except DistalError:
        raise
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror or error}.") from None
    # Damage can surface as nearly any error from zipfile, json or NumPy's header parser.
    except Exception as error:
        raise StorageError(
            f"{path} is truncated, damaged or not a distal checkpoint ({error}). "
            "Load an earlier one."
        ) from None
