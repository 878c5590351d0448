"""word2vec as Apache Beam transforms.

Names are imported on first use, so that reading vectors does not pay for Beam.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "BuildVocabulary": "transforms.vocabulary",
    "CountWords": "transforms.vocabulary",
    "Model": "formats.store",
    "ReadCorpus": "transforms.read",
    "Vectors": "vectors.vectors",
    "Vocabulary": "core.vocabulary",
    "Word2Vec": "transforms.train",
    "Word2VecConfig": "config",
    "Word2VecError": "errors",
    "WriteClasses": "transforms.write",
    "WriteVectors": "transforms.write",
    "WriteVocabulary": "transforms.write",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
