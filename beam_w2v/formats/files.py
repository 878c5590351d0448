"""Files by path or URL. URLs go through Beam's file systems, which only they import."""

import contextlib
import glob
import os
import posixpath
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from beam_w2v.errors import Word2VecError

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
join = posixpath.join


def is_local(path: str) -> bool:
    return "://" not in path


def absolute(path: str | os.PathLike[str]) -> str:
    """A path that means the same in a worker, whose working folder may differ."""
    path = os.fspath(path)
    return os.path.abspath(path) if is_local(path) else path


def codec(path: str) -> str | None:
    return CODECS.get(posixpath.splitext(path)[1].lower())


def _beam() -> Any:
    from apache_beam.io.filesystems import FileSystems

    return FileSystems


def open_stored(path: str) -> BinaryIO:
    """The bytes as they are stored."""
    return open(path, "rb") if is_local(path) else _beam().open(path, compression_type="uncompressed")


@contextlib.contextmanager
def open_decompressed(path: str) -> Iterator[BinaryIO]:
    """The bytes, decompressed by the name's ending. A truncated or corrupt file is an error that names it."""
    with open_stored(path) as stored:
        if not codec(path):
            yield stored
            return
        try:
            yield pa.input_stream(stored, compression=codec(path))
        except OSError as error:
            raise Word2VecError(f"{path} is truncated or corrupt: {error}") from None


def read_array(path: str) -> np.ndarray:
    """Stored bytes as a read-only uint8 array, memory-mapped where the file is local."""
    with pa.memory_map(path) if is_local(path) else open_stored(path) as file:
        content = file.read_buffer() if is_local(path) else file.read()
    return np.frombuffer(memoryview(content).toreadonly(), np.uint8)


def read_ranges(path: str, ranges: Iterable[tuple[int, int]]) -> list[np.ndarray]:
    """Several byte ranges of one file, which is opened once."""
    if is_local(path):
        content = read_array(path)
        return [content[start:stop] for start, stop in ranges]
    with open_stored(path) as file:
        unbuffered = getattr(file, "raw", file)  # Beam's buffer would fetch 16 MB for each range

        def read(start: int, stop: int) -> np.ndarray:
            unbuffered.seek(start)
            return np.frombuffer(unbuffered.read(stop - start), np.uint8)

        return [read(start, stop) for start, stop in ranges]


def create(path: str) -> BinaryIO:
    """Open a new file in place. Only for a name that no reader knows of yet."""
    if not is_local(path):
        return _beam().create(path, compression_type="uncompressed")
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    return open(path, "wb")


@contextlib.contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Write a file that takes the name `path` only once it is complete. A link is written through."""
    if is_local(path):
        if os.path.exists(path) and not os.path.isfile(path):
            raise Word2VecError(f"cannot write {path}: it is not a regular file")
        path = os.path.realpath(path)
    folder, name = posixpath.split(path)
    partial = join(folder, f".{name[:100]}.{uuid.uuid4().hex}.partial")
    try:
        with create(partial) as file:
            yield file
        if is_local(path):
            os.replace(partial, path)
        else:
            _beam().rename([partial], [path])
    except BaseException:
        with contextlib.suppress(OSError):
            delete([partial])
        raise


def match(pattern: str) -> dict[str, int]:
    """The size of each file that a path or glob names, in the order of the names. `**` spans folders."""
    if not is_local(pattern):
        return dict(
            sorted((file.path, file.size_in_bytes) for file in _beam().match([pattern])[0].metadata_list)
        )
    paths = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    return {path: os.path.getsize(path) for path in sorted(paths) if os.path.isfile(path)}


def list_folder(folder: str) -> list[str]:
    """Every file below `folder`, hidden ones too, in the order of the names."""
    if not is_local(folder):
        return list(match(join(folder, "**")))
    return sorted(join(parent, name) for parent, _, names in os.walk(folder) for name in names)


def delete(paths: Iterable[str]) -> None:
    """Remove files. One that is gone already is no error, so that a retry may repeat this."""
    paths = list(paths)
    for path in filter(is_local, paths):
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)
    if remote := [path for path in paths if not is_local(path)]:
        _beam().delete(remote)


def delete_empty_folders(folder: str) -> None:
    for parent, _, _ in os.walk(folder, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(parent)
