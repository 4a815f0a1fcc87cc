"""The folder in which a sweep keeps its finished parts."""

import json
import secrets
from pathlib import Path

import xarray as xr

from distal.errors import ArgumentError, StorageError
from distal.storage import read_results, replacing, write_results

FORMAT_VERSION = 1
_MANIFEST = "sweep.json"
_MISMATCHES = {
    "settings": "other settings or replicas. Use a new folder.",
    "code": "other code, or another version of distal or Python. Use a new folder; or, if "
    "the results would be the same, pass version={!r}.",
}


class Store:
    def __init__(self, folder: Path, settings: str, code: str) -> None:
        self._folder, self._identity = folder, {"settings": settings, "code": code}
        manifest = folder / _MANIFEST
        if manifest.exists() and any(folder.glob("members-*.nc")):
            self._require_same(manifest)
            return
        if folder.is_file() or any(p.name != _MANIFEST for p in folder.glob("[!.]*")):
            raise ArgumentError(f"{folder} holds other files than a sweep's. Use a new folder.")
        # With no finished member there is nothing to protect, so mended code may start afresh.
        with replacing(manifest) as draft:
            draft.write_text(json.dumps({"format": FORMAT_VERSION} | self._identity, indent=1))

    def parts(self) -> list[xr.Dataset]:
        return [
            read_results(path).to_dataset() for path in sorted(self._folder.glob("members-*.nc"))
        ]

    def add(self, part: xr.Dataset) -> None:
        name = f"members-{int(part['member'][0]):08}-{secrets.token_hex(4)}.nc"
        write_results(part, self._folder / name)

    def _require_same(self, manifest: Path) -> None:
        try:
            stored = json.loads(manifest.read_bytes())
            newer = stored["format"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            raise StorageError(f"{manifest} is damaged, or was not written by distal.") from None
        if newer:
            raise StorageError(f"{manifest} has a newer format. Upgrade distal to go on with it.")
        for key, advice in _MISMATCHES.items():
            if stored.get(key) != self._identity[key]:
                raise ArgumentError(
                    f"The sweep in {self._folder} was made with {advice.format(stored.get(key))}"
                )
