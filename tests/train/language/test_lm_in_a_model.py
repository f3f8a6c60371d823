import numpy as np
import pytest
from click.testing import CliRunner

from tests.sentence_costs import word_costs
from thinvoice_server.acoustics.btbn import BtbnMixtures
from thinvoice_server.acoustics.hmm import SILENCE, HmmSet
from thinvoice_server.acoustics.network import Network
from thinvoice_server.acoustics.quantiser import Quantiser
from thinvoice_server.language.lexicon import Lexicon
from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.model import Model
from thinvoice_train.cli.lm import lm
from thinvoice_train.language.build import NOTICE_FILE


@pytest.fixture(autouse=True)
def base_model(tmp_path, monkeypatch):
    """A model of three words that was never trained, in the folder "base"."""
    monkeypatch.chdir(tmp_path)
    words = "go", "left", "right"
    hmms = HmmSet.untied(dict.fromkeys([SILENCE, *words], 1), skips=False)
    mixtures = BtbnMixtures(
        Quantiser(np.zeros((1, 1), np.float32)),
        parents=np.ones((4, 1, 1), np.uint8),
        tables=np.zeros((4, 1, 16), np.uint8),
        weights=np.zeros(4, np.int16),
        first_component=np.arange(5, dtype=np.int32),
    )
    pronouncer = Pronouncer(Lexicon({word: [[word]] for word in words}))
    Model("base", ("standard",), Network(13), mixtures, hmms, pronouncer).save(tmp_path / "base")
    (tmp_path / "base" / NOTICE_FILE).write_text("terms")


def run(*arguments):
    return CliRunner().invoke(lm, arguments)


def test_text_and_its_arpa_file_give_one_model(tmp_path):
    (tmp_path / "text").write_text("go left\ngo left\nleft\n")
    assert run("text", "--out", "text.arpa").exit_code == 0
    assert run("text", "--model", "base", "--out", "first").exit_code == 0
    assert run("text.arpa", "--model", "base", "--out", "second").exit_code == 0
    base, first, second = map(Model.load, ["base", "first", "second"])
    assert base.ngram is None and base.id != first.id
    assert word_costs(first.ngram, ["go", "left"]) == pytest.approx(
        word_costs(second.ngram, ["go", "left"]), abs=1e-4
    )
    assert sum(word_costs(first.ngram, ["go", "left"])) < sum(word_costs(first.ngram, ["left", "go"]))
    assert (tmp_path / "first" / NOTICE_FILE).read_text() == "terms"


def test_words_that_the_model_cannot_say_are_named(tmp_path):
    (tmp_path / "text").write_text("go sideways\n")
    assert "sideways" in run("text", "--model", "base", "--out", "first").stderr
    assert list(Model.load("first").ngram.spoken.values()) == ["go"]
    run("text", "--out", "text.arpa")
    assert "sideways" in run("text.arpa", "--model", "base", "--out", "second").stderr
    assert list(Model.load("second").ngram.spoken.values()) == ["go"]
