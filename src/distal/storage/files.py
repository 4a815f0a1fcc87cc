"""Atomic writes, and what is already there."""

import glob
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from distal.errors import ArgumentError, StorageError

# What file managers, file servers and archivers leave in folders, besides hidden files.
_CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir"}
_CLUTTER |= {"lost+found", "$recycle.bin", "system volume information"}


def contents(folder: Path) -> list[Path]:
    """What someone put in the folder: no .DS_Store or the like, and no killed writer's draft."""
    return sorted(path for path in folder.glob("[!.]*") if path.name.lower() not in _CLUTTER)


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise ArgumentError(f"{path} already exists. Choose another name, or pass overwrite=True.")


def unused_name(path: Path) -> Path:
    """The path itself, or else the first free one with -2, -3 and so on before its ending."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(option for option in itertools.chain([path], numbered) if not option.exists())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write to. It takes the place of `path` only once it is whole and on disk."""
    prefix = f".{path.name}.draft-"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A killed writer leaves its draft behind, and those would fill the disk.
        for abandoned in path.parent.glob(glob.escape(prefix) + "*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=prefix) as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file there is unchanged."
        ) from error
