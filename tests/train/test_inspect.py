import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from matplotlib.image import imread

from thinvoice.cli import main
from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_server.model import Model
from thinvoice_shared.request import Grammar
from thinvoice_train.inspection.graphs import draw_component, draw_dbn, draw_tree
from thinvoice_train.inspection.recording import Excerpt

TREE = {
    "question": "left: $nasal$",
    "yes": {"state": 7, "steps": 1200},
    "no": {"question": "right: stop", "yes": {"state": 8, "steps": 5}, "no": {"state": 9, "steps": 6}},
}


@pytest.fixture(scope="module")
def model():
    return Model.load()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(
        main, [str(each) for each in arguments], catch_exceptions=False
    )


@pytest.fixture
def digits(examples):
    return examples / "audio/digits.flac", "--grammar", examples / "grammars/digits.jsgf"


def texts(axes):
    return [text.get_text() for text in axes.texts]


def test_a_model_is_summarised(run, model):
    said = run("inspect").stdout
    assert model.id in said
    assert f"{model.hmms.states:,} states" in said
    assert run("inspect", "en").stdout == said


def test_the_figure_holds_the_words_and_the_tracks(model, digits):
    excerpt = Excerpt.of(digits[0], 0, 2000, model, Grammar(digits[2].read_text()), None)
    _, words, *tracks = excerpt.draw("digits", tracks=True).axes
    assert [text.split()[0] for text in texts(words)] == [word.word for word in excerpt.words]
    assert len(excerpt.words) == 5
    assert [axes.get_ylabel() for axes in tracks] == list(FEATURES)
    vowels = tracks[0].collections[FEATURES["manner"].index("vowel")].get_paths()
    for word in excerpt.words:
        assert any(word.start <= bar.vertices[:, 0].mean() <= word.end for bar in vowels), word


@pytest.mark.slow
def test_audio_and_its_packets_show_the_same(run, digits, tmp_path):
    first = run("inspect", *digits)
    assert imread(tmp_path / "digits.png").shape[0] > 500
    assert "exists" in run("inspect", *digits).stderr
    assert run("encode", digits[0], "--out", "sent.tvp").exit_code == 0
    assert run("inspect", "sent.tvp", *digits[1:], "--out", "sent.svg").stdout == first.stdout


@pytest.mark.slow
def test_a_long_silence_is_drawn_in_parts(run, digits):
    soundfile.write("quiet.wav", np.zeros(25 * 8000), 8000)
    first = run("inspect", "quiet.wav", *digits[1:])
    assert "(no match)" in first.stdout
    assert "--start 20" in first.stderr
    assert run("inspect", "quiet.wav", *digits[1:], "--start", 20, "--force").stdout.startswith(
        "20.00 to 25.00"
    )
    assert "lasts 25.00 s" in run("inspect", "quiet.wav", "--start", 30, "--force").stderr


def test_a_tree_reads_as_an_outline():
    assert texts(draw_tree(TREE, "AA 0").axes[0]) == [
        "left: $nasal$?",
        "yes  →  state 7, 1,200 steps",
        "no  →  right: stop?",
        "yes  →  state 8, 5 steps",
        "no  →  state 9, 6 steps",
    ]


def test_each_edge_is_an_arrow(model):
    mixtures, dbn = model.emissions, model.articulation.dbn
    edges = (mixtures.parents[3] < mixtures.quantiser.dimensions).sum()
    assert texts(draw_component(mixtures, 3, "").axes[0]).count("") == edges
    assert texts(draw_dbn(dbn, "").axes[0]).count("") == dbn.parents.sum()


def test_trees_come_from_the_folder(run, model, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    replace(model, ngram=None, articulation=None).save(folder)
    assert "no trees.json" in run("inspect", folder, "--tree", "AA 0").stderr
    assert "no articulatory network" in run("inspect", folder, "--dbn").stderr
    (folder / "trees.json").write_text(json.dumps({"AA 0": TREE, "B 0": {"question": "?"}}))
    assert "The phones are AA B" in run("inspect", folder, "--tree", "AA").stderr
    assert "damaged" in run("inspect", folder, "--tree", "B 0").stderr
    assert run("inspect", folder, "--tree", "aa 0").exit_code == 0
    assert imread(tmp_path / "tree.png").std() > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.wav"], "missing.wav"),
        (["--component", 10**9], "components are 0 to"),
        (["--dbn", "--component", 1], "give one of"),
        (["--out", "a.png"], "give one of"),
        (["a.wav", "--dbn"], "for a model"),
        (["--start", 3], "give a recording"),
        (["a.wav", "--start", "nan"], "not a number of seconds"),
        (["--dbn", "--out", "speech.wav", "--force"], "must end in"),
    ],
)
def test_mistakes_are_named_and_write_nothing(run, tmp_path, arguments, message):
    done = run("inspect", *arguments)
    assert done.exit_code
    assert message in done.stderr
    assert not list(tmp_path.iterdir())
