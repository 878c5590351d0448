"""Running a pipeline from the command line: Beam's options, and its errors as one line."""

import argparse
import contextlib
import logging
import re
import signal
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions, _BeamArgumentParser
from apache_beam.runners.runner import create_runner

from beam_w2v.errors import Word2VecError

_USER_ERROR = re.compile(
    r"(?:Word2VecError|OSError|FileNotFoundError|PermissionError): (.+?)(?: \[while running|\\n|$)", re.M
)
# Options of Flink's job server, which Python's Beam passes on but does not declare.
_FLINK_OPTIONS = """
    allow_non_restored_state auto_watermark_interval checkpoint_timeout_millis checkpointing_interval
    checkpointing_mode execution_mode_for_batch execution_retry_delay externalized_checkpoints_enabled
    finish_bundle_before_checkpointing flink_conf_dir max_bundle_size max_bundle_time_mills
    min_pause_between_checkpoints number_of_execution_retries retain_externalized_checkpoints_on_cancellation
    savepoint_path shutdown_sources_after_idle_ms state_backend state_backend_storage_path
"""


def accept_beam_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(beam_options=[])
    parser.epilog = "Beam's pipeline options, such as --runner, pass through."


def pipeline_options(flags: Sequence[str]) -> PipelineOptions:
    """Beam only warns of an unknown option; here it is an error."""
    flink = argparse.ArgumentParser(allow_abbrev=False, add_help=False)
    for name in _FLINK_OPTIONS.split():
        flink.add_argument(f"--{name}", nargs="?")
    unknown = flink.parse_known_args(flags)[1]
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
    try:
        create_runner(standard.runner)
    except (ValueError, ImportError, AttributeError) as error:
        raise Word2VecError(str(error)) from None
    FileSystems.set_options(options)  # a command may read from S3 before it builds its pipeline
    return options


@contextlib.contextmanager
def running(options: PipelineOptions, *, verbose: bool = False) -> Iterator[beam.Pipeline]:
    """A pipeline that runs when the block ends. A user's error comes out as it was raised in the worker."""
    # Beam logs a worker's traceback through the root logger, and Prism's shutdown as the process exits.
    logging.getLogger("apache_beam").setLevel(logging.INFO if verbose else logging.CRITICAL)
    logging.getLogger("PrismJobServer").disabled = not verbose
    root = logging.getLogger()
    root.addFilter(only_if_verbose := lambda _: verbose)
    try:
        with _plain_interrupts():
            pipeline = beam.Pipeline(options=options)
            yield pipeline
            _wait(pipeline.run())
    except Exception as error:
        causes = _USER_ERROR.findall(f"{type(error).__name__}: {error}")
        if verbose or not causes:
            raise
        raise Word2VecError(causes[-1]) from None
    finally:
        root.removeFilter(only_if_verbose)


@contextlib.contextmanager
def _plain_interrupts() -> Iterator[None]:
    """Ctrl-C inside compiled code may come out as another exception, or not at all."""
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    if threading.current_thread() is not threading.main_thread():  # no signal comes here
        yield
        return
    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if interrupted:
            raise KeyboardInterrupt


def _wait(result: Any) -> None:
    """A job on Dataflow would outlive Ctrl-C. Flink's job server ignores this request."""
    try:
        result.wait_until_finish()
    except KeyboardInterrupt:
        result.cancel()
        raise
