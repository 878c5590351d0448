"""Files by path or URL. URLs go through Beam's file systems, which only they import."""

import bisect
import contextlib
import glob
import os
import posixpath
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from beam_w2v.errors import Word2VecError

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}
join = posixpath.join
_BYTES_WORTH_A_REQUEST = 1 << 20  # a shorter gap is quicker to read than to skip


def is_local(path: str) -> bool:
    return "://" not in path


def absolute(path: str | os.PathLike[str]) -> str:
    """A path that means the same in a worker, whose working folder may differ."""
    path = os.fspath(path)
    return os.path.abspath(path) if is_local(path) else path


def codec(path: str) -> str | None:
    return CODECS.get(posixpath.splitext(path)[1].lower())


@contextlib.contextmanager
def _remote(path: str) -> Iterator[Any]:
    """Beam's FileSystems. Each store's client has errors of its own; here they all become OSError."""
    from apache_beam.io.filesystems import FileSystems
    from apache_beam.options.pipeline_options import PipelineOptions

    if FileSystems._pipeline_options is None:  # outside a pipeline; S3 refuses to work without options
        FileSystems.set_options(PipelineOptions([]))
    try:
        yield FileSystems
    except FileNotFoundError:
        raise
    except Exception as error:
        cause: Any = error
        while details := getattr(cause, "exception_details", None):
            cause = next(iter(details.values()))
        raise OSError(f"{path}: {getattr(cause, 'message', None) or cause}") from error


def _open_remote(path: str, mode: str) -> BinaryIO:
    with _remote(path) as system:
        if path.startswith("s3://"):
            from beam_w2v.formats import s3

            return s3.open_object(path, mode, system._pipeline_options)
        return (system.open if mode == "rb" else system.create)(path, compression_type="uncompressed")


def open_stored(path: str) -> BinaryIO:
    """The bytes as they are stored."""
    return open(path, "rb") if is_local(path) else _open_remote(path, "rb")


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
    if is_local(path):
        with pa.memory_map(path) as mapped:
            content = mapped.read_buffer()
    else:
        with open_stored(path) as file:
            content = file.read()
    return np.frombuffer(memoryview(content).toreadonly(), np.uint8)


def read_ranges(path: str, ranges: Iterable[tuple[int, int]]) -> list[np.ndarray]:
    """Several byte ranges of one file, which is opened once."""
    if is_local(path):
        content = read_array(path)
        return [content[start:stop] for start, stop in ranges]
    ranges = list(ranges)
    starts: list[int] = []
    stops: list[int] = []
    for start, stop in sorted(ranges):
        if stops and start - stops[-1] < _BYTES_WORTH_A_REQUEST:
            stops[-1] = max(stops[-1], stop)
        else:
            starts.append(start)
            stops.append(stop)
    contents = []
    with open_stored(path) as file:
        unbuffered = getattr(file, "raw", file)  # Beam's buffer would fetch 16 MB for each range
        for start, stop in zip(starts, stops, strict=True):
            unbuffered.seek(start)
            contents.append(np.frombuffer(unbuffered.read(stop - start), np.uint8))
    reads = (bisect.bisect_right(starts, start) - 1 for start, _ in ranges)
    return [contents[i][a - starts[i] : b - starts[i]] for i, (a, b) in zip(reads, ranges, strict=True)]


def create(path: str) -> BinaryIO:
    """Open a new file in place. Only for a name that no reader knows of yet."""
    if not is_local(path):
        return _open_remote(path, "wb")
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    return open(path, "wb")


@contextlib.contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Write a file that takes the name `path` only once it is complete. A link is written through."""
    if path.startswith("s3://"):  # a rename there is a copy, which SeaweedFS refuses for large files
        with tempfile.TemporaryDirectory() as scratch:
            with create(staged := join(scratch, "upload")) as file:
                yield file
            with _remote(path) as system:
                from beam_w2v.formats import s3

                s3.upload(staged, path, system._pipeline_options)
        return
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
            with _remote(path) as system:
                system.rename([partial], [path])
    except BaseException:
        with contextlib.suppress(OSError):
            delete([partial])
        raise


def match(pattern: str) -> dict[str, int]:
    """The size of each file that a path or glob names, in the order of the names. `**` spans folders."""
    if not is_local(pattern):
        literal = glob.escape(pattern)
        return (literal != pattern and _match_remote(literal)) or _match_remote(pattern)
    paths = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    return {path: os.path.getsize(path) for path in sorted(paths) if os.path.isfile(path)}


def _match_remote(pattern: str) -> dict[str, int]:
    with _remote(pattern) as system:
        found = system.match([pattern])[0].metadata_list
    # Consoles mark a folder with an empty object whose name ends in a slash.
    return dict(sorted((file.path, file.size_in_bytes) for file in found if not file.path.endswith("/")))


def list_folder(folder: str) -> list[str]:
    """Every file below `folder`, hidden ones too, in the order of the names."""
    if not is_local(folder):
        return list(_match_remote(join(glob.escape(folder), "**")))
    return sorted(join(parent, name) for parent, _, names in os.walk(folder) for name in names)


def delete(paths: Iterable[str]) -> None:
    """Remove files. One that is gone already is no error, so that a retry may repeat this."""
    paths = list(paths)
    for path in filter(is_local, paths):
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)
    if remote := [path for path in paths if not is_local(path)]:
        with _remote(remote[0]) as system:
            system.delete(remote)


def delete_empty_folders(folder: str) -> None:
    for parent, _, _ in os.walk(folder, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(parent)
