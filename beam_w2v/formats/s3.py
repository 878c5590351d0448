"""Opening files on S3 through one client. Beam makes one for each file, which is slow."""

import copy
from typing import Any, BinaryIO

from apache_beam.io.aws.s3io import S3IO

_last: tuple[Any, Any] | None = None  # pipeline options, and the client that was made from them


def open_object(path: str, mode: str, options: Any) -> BinaryIO:
    global _last
    last = _last
    if last is None or last[0] is not options:
        last = _last = options, S3IO(options=options).client
    # The copy shares boto3's client, which is safe for threads, and has a read position of its own.
    return S3IO(copy.copy(last[1])).open(path, mode)
