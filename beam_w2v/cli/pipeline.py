"""Running a pipeline from the command line: Beam's options, and its errors as one line."""

import argparse
import contextlib
import logging
import re
from collections.abc import Iterator, Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions, _BeamArgumentParser

from beam_w2v.errors import Word2VecError

_USER_ERROR = re.compile(
    r"(?:Word2VecError|OSError|FileNotFoundError|PermissionError): (.+?)(?: \[while running|\\n|$)", re.M
)


def accept_beam_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(beam_options=[])
    parser.epilog = "Beam's pipeline options, such as --runner, pass through."


def pipeline_options(flags: Sequence[str]) -> PipelineOptions:
    """Beam only warns of an unknown option; here it is an error."""
    unknown = list(flags)
    for kind in PipelineOptions.__subclasses__():
        if unknown:
            parser = _BeamArgumentParser(allow_abbrev=False, add_help=False, prog="beam-w2v")
            kind._add_argparse_args(parser)
            unknown = parser.parse_known_args(unknown)[1]
    if unknown:
        raise Word2VecError(f"unknown option: {' '.join(unknown)}")
    options = PipelineOptions(list(flags))
    standard = options.view_as(StandardOptions)
    standard.runner = standard.runner or "FnApiRunner"  # Beam's own default would download Prism
    return options


@contextlib.contextmanager
def running(options: PipelineOptions, *, verbose: bool = False) -> Iterator[beam.Pipeline]:
    """A pipeline that runs when the block ends. A user's error comes out as it was raised in the worker."""
    beam_log = logging.getLogger("apache_beam")
    level = beam_log.level
    beam_log.setLevel(logging.INFO if verbose else logging.CRITICAL)
    try:
        pipeline = beam.Pipeline(options=options)
        yield pipeline
        pipeline.run().wait_until_finish()
    except Exception as error:
        causes = _USER_ERROR.findall(f"{type(error).__name__}: {error}")
        if verbose or not causes:
            raise
        raise Word2VecError(causes[-1]) from None
    finally:
        beam_log.setLevel(level)
