"""How a stream's state is kept by the runner, whose savepoints outlive a release."""

import pickle
from typing import Any

from apache_beam.coders import Coder

from beam_w2v.errors import Word2VecError

FORMAT = 1


class StateCoder(Coder):
    """The format's number in one byte, then a pickle: the names and fields of its classes are the format."""

    def encode(self, value: Any) -> bytes:
        return bytes([FORMAT]) + pickle.dumps(value, protocol=5)

    def decode(self, encoded: bytes) -> Any:
        if encoded[0] != FORMAT:
            raise Word2VecError(
                f"the job's state has format {encoded[0]}, and this release reads format {FORMAT}"
            )
        return pickle.loads(encoded[1:])
