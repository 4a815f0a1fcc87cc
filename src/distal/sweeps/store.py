"""The folder in which a sweep keeps its finished parts."""

import json
import secrets
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from distal.errors import ArgumentError, StorageError
from distal.storage import (
    contents,
    digest,
    from_text,
    read_results,
    replacing,
    to_text,
    write_results,
)
from distal.sweeps.fingerprint import Fingerprint
from distal.sweeps.inputs import Files, Input

FORMAT_VERSION = 2
_MANIFEST = "sweep.json"
_NOTE = "distal_sweep"


class Store:
    def __init__(self, folder: Path, settings: str, code: Fingerprint | str) -> None:
        """Text as `code` is the user's word that the code and its files are the same."""
        self._folder, self._written = folder.absolute(), set[str]()
        self._hashes = code.parts() if isinstance(code, Fingerprint) else {}
        modules = code.modules() if isinstance(code, Fingerprint) else []
        self._hashed_files = {vars(module).get("__file__") for module in modules}
        version = code if isinstance(code, str) else digest(self._hashes, "The code")
        self._identity = {"settings": settings, "code": version}
        manifest, parts = folder / _MANIFEST, any(folder.glob("members-*.nc"))
        if manifest.exists() and parts:
            self._require_same(manifest)
            return
        if folder.is_file() or any(path.name != _MANIFEST for path in contents(folder)):
            raise ArgumentError(f"{folder} holds other files than a sweep's. Use a new folder.")
        # With no finished member there is nothing to protect, so mended code may start afresh.
        self._write_manifest()

    def parts(self) -> list[xr.Dataset]:
        found, inputs = [], set[Input]()
        for path in sorted(self._folder.glob("members-*.nc")):
            part = read_results(path).to_dataset()
            if _NOTE not in part.attrs:
                # Format 1.
                found.append(part)
                continue
            note = from_text(part.attrs[_NOTE])
            # A job with other code may still have been running when this one took the folder.
            if note["identity"] == self._identity:
                found.append(_as_returned(part, note["variables"]))
                inputs.update(Input(*each) for each in note["inputs"])
        if self._hashes and (changed := [each.nearby for each in inputs if each.has_changed()]):
            raise self._other_code(f"other contents in {min(changed)}", self._identity["code"])
        return found

    def add(self, part: xr.Dataset, files: Files) -> None:
        if self._stored_format < FORMAT_VERSION:
            self._write_manifest()
        self._written |= files.written
        imported = {each for each in files.imported if each.path not in self._hashed_files}
        # A file that is not here was a temporary one, or is on a worker's own disk.
        inputs = [
            tuple(each)
            for each in sorted(files.read | imported)
            if each.path not in self._written and Path(each.path).exists()
        ]
        plain, variables = _as_stored(part)
        note = {"identity": self._identity, "variables": variables, "inputs": inputs}
        name = f"members-{int(part['member'][0]):08}-{secrets.token_hex(4)}.nc"
        write_results(plain.assign_attrs({_NOTE: to_text(note, "The output")}), self._folder / name)

    def _write_manifest(self) -> None:
        self._stored_format = FORMAT_VERSION
        manifest = {"format": FORMAT_VERSION} | self._identity | {"hashes": self._hashes}
        with replacing(self._folder / _MANIFEST) as draft:
            draft.write_text(json.dumps(manifest, indent=1))

    def _require_same(self, manifest: Path) -> None:
        try:
            stored = json.loads(manifest.read_bytes())
            newer = stored["format"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            raise StorageError(f"{manifest} is damaged, or was not written by distal.") from None
        if newer:
            raise StorageError(f"{manifest} has a newer format. Upgrade distal to go on with it.")
        self._stored_format = stored["format"]
        if stored.get("settings") != self._identity["settings"]:
            raise ArgumentError(
                f"The sweep in {self._folder} was made with other settings or replicas. Use a new "
                "folder."
            )
        if stored.get("code") != self._identity["code"]:
            old, new = stored.get("hashes", {}), self._hashes
            changed = [name for name in new if old.get(name, new[name]) != new[name]]
            cause = "another " + ", ".join(changed[:3]).replace("the ", "") if changed else ""
            if stored["format"] == 1 and new:
                cause = "distal 0.1"
            raise self._other_code(cause, stored.get("code"))

    def _other_code(self, cause: str, version: Any) -> ArgumentError:
        return ArgumentError(
            f"The sweep in {self._folder} was made with other code{cause and f' ({cause})'}. Use a "
            f"new folder; or, if the results would be the same, pass version={version!r}."
        )


def _as_stored(part: xr.Dataset) -> tuple[xr.Dataset, dict[str, Any]]:
    """netCDF takes only some names, attributes and labels, so a note says what they really are."""
    taken = {name for name in part.variables if isinstance(name, str) and name.isidentifier()}
    names = {name: name if name in taken else f"#{k}" for k, name in enumerate(part.variables)}
    plain, variables = xr.Dataset(), {}
    for name, variable in part.variables.items():
        labels: Any = None
        values = variable.values
        if values.dtype.kind not in "iuf":
            labels, values = (
                values.tolist() if values.dtype.hasobject else values,
                np.arange(len(values)),
            )
        # xarray would read numbers in "days since ..." back as dates.
        text = variable.attrs.get("units")
        unit = {"units": text} if isinstance(text, str) and "since" not in text else {}
        plain[names[name]] = [names[axis] for axis in variable.dims], values, unit
        variables[names[name]] = name, variable.attrs, labels
    return plain, variables


def _as_returned(plain: xr.Dataset, variables: dict[str, Any]) -> xr.Dataset:
    part = xr.Dataset()
    for stored, (name, attributes, labels) in variables.items():
        axes = [variables[str(axis)][0] for axis in plain[stored].dims]
        values = plain[stored].values if labels is None else labels
        part[name] = (
            axes,
            np.array(values, object) if isinstance(values, list) else values,
            attributes,
        )
    return part
