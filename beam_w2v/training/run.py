"""The start and the end of a batch run: its name and settings, its first checkpoint, and publishing."""

import logging
import time
import uuid
import zlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from beam_w2v.config import Word2VecConfig
from beam_w2v.core.batch import check_repaired
from beam_w2v.core.replica import Tally
from beam_w2v.core.words import word_hashes
from beam_w2v.errors import Word2VecError
from beam_w2v.formats import files
from beam_w2v.formats.store import BLOCK_BYTES, Folder, Model, load_vocabulary
from beam_w2v.training import lineage, rounds
from beam_w2v.training.checkpoint import Checkpoint, last_checkpoint
from beam_w2v.training.corpus import Segment, Spill, write_corpus
from beam_w2v.training.stored_rows import block_values

_POOR_MATCH = 0.8
_log = logging.getLogger(__name__)


def new_run_name() -> str:
    return f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}"


@dataclass(frozen=True)
class Run:
    """What is known of a run when its graph is built."""

    folder: Folder
    config: Word2VecConfig  # with threads and rounds resolved
    start_from: Model | None = None
    align_to: Model | None = None
    given_vocabulary: bool = False
    check: Callable[[Model], None] | None = None

    def start(self, vocabulary_file: str, spills: Iterable[Spill], segments: Iterable[Segment]) -> Checkpoint:
        """The first checkpoint, or the last one of an earlier attempt at this run."""
        folder, spills, segments = self.folder, list(spills), list(segments)
        vocabulary = load_vocabulary(files.join(folder.store, vocabulary_file))
        corpus, fingerprint = write_corpus(folder, segments)
        facts: dict[str, Any] = {
            "words": sum(segment.words for segment in segments),
            "words_read": sum(spill.words for spill in spills),
            "words_repaired": sum(spill.repaired for spill in spills),
            "vocabulary": zlib.crc32(vocabulary.counts.data, zlib.crc32(word_hashes(vocabulary.words).data)),
            "text": fingerprint,
            "start_from": self.start_from and self.start_from.vocabulary_file,
        }
        self._check_input(facts["words_read"], facts["words"], facts["words_repaired"])
        if earlier := last_checkpoint(folder.store, folder.run):
            refuse_differences("input", earlier.input, facts)
            checkpoint = replace(earlier, corpus=corpus)
        else:
            block_rows = max(1, BLOCK_BYTES // (4 * self.config.size))
            blocks = {table: [""] * -(-len(vocabulary) // block_rows) for table in self.config.tables}
            model = Model(folder.store, self.config, vocabulary_file, len(vocabulary), block_rows, blocks)
            if self.start_from:
                model = lineage.inherit(folder, model, self.start_from)
            checkpoint = Checkpoint(model, folder.run, corpus, facts)
        return checkpoint

    def _check_input(self, read: int, known: int, repaired: int) -> None:
        check_repaired(read, repaired)
        if not known:
            raise Word2VecError(f"none of the input's {read:,} words is in the vocabulary")
        if self.given_vocabulary and known < _POOR_MATCH * read:
            _log.warning("the vocabulary file covers only %.1f%% of the input's words", 100 * known / read)

    def finish(self, checkpoint: Checkpoint) -> Model:
        """Publish the model, and delete the rest of this run's files."""
        folder = self.folder
        model = folder.published() or self._complete(checkpoint).publish(folder.run)
        folder.delete_all_but(model.file_names())
        return model

    def _complete(self, checkpoint: Checkpoint) -> Model:
        tallies = checkpoint.epoch_tallies()
        if not any(tally.trained for tally in tallies.values()):
            raise Word2VecError(
                "nothing was trained: no sentence kept two words after "
                f"min_count={self.config.min_count} and sample={self.config.sample:g}"
            )
        rounds.check_finished(checkpoint)
        untouched = [
            (t, i) for t, names in checkpoint.model.blocks.items() for i, name in enumerate(names) if not name
        ]
        written = {key: self.folder.write_block(block_values(checkpoint.model, *key)) for key in untouched}
        model = replace(
            checkpoint.with_blocks(written).model,
            epoch_losses=[tallies.get(epoch, Tally()).mean_loss for epoch in range(self.config.epochs)],
            details={"run": checkpoint.run, **checkpoint.input},
        )
        if self.align_to:
            model = lineage.align(self.folder, model, self.align_to)
        if self.check:
            self.check(model)
        return model


def resumed(store: str, config: Word2VecConfig) -> tuple[str, Word2VecConfig] | None:
    """The name and settings of the run to go on with. Unset threads and rounds are taken from it."""
    checkpoint = last_checkpoint(store)
    if not checkpoint:
        return None
    earlier = checkpoint.model.config
    config = replace(
        config, threads=config.threads or earlier.threads, rounds=config.rounds or earlier.rounds
    )
    refuse_differences("settings", *(asdict(c) | {"alpha": c.rate} for c in (earlier, config)))
    return checkpoint.run, earlier


def reopen(model: Model) -> None:
    """Let a run that has published `model` be resumed, which checks its input and then ends."""
    facts = dict(model.details)
    if "run" in facts:
        Checkpoint(model, facts.pop("run"), "", facts, model.config.rounds or 1).write()


def refuse_differences(what: str, earlier: dict[str, Any], now: dict[str, Any]) -> None:
    if changed := [
        f"{name} was {earlier.get(name)} and is {now[name]}" for name in now if earlier.get(name) != now[name]
    ]:
        raise Word2VecError(f"cannot resume with other {what}: {'; '.join(changed)}")
