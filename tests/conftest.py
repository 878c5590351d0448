import pytest

from tests.support import planted_sentences


@pytest.fixture(scope="session")
def sentences():
    return planted_sentences()


@pytest.fixture(scope="session")
def corpus(tmp_path_factory, sentences):
    path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    path.write_text("".join(" ".join(sentence) + "\n" for sentence in sentences))
    return path
