"""`thinvoice train`, on made-up words."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.conftest import THINVOICE
from tests.corpora import data_path
from tests.train.tunes import WORDS, say
from thinvoice_server.model import Model


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    rows = {f"s{speaker:02}-{index}": WORDS[index % 3] for speaker in range(16) for index in range(6)}
    for name, word in rows.items():
        soundfile.write(folder / f"{name}.wav", say(word, random), 16000)
    rows["s00-0"], rows["s01-0"] = "iaé", "aiu uéa iaé aiu uéa iaé aiu"
    (folder / "text").write_text(
        "".join(f"{name} {words}\n" for name, words in rows.items()), encoding="utf-8"
    )
    (folder / "wav.scp").write_text("".join(f"{name} {name}.wav\n" for name in rows))
    (folder / "utt2spk").write_text("".join(f"{name} {name[:3]}\n" for name in rows))
    return folder


def train(cli, corpus, folder, *options):
    done = cli("train", corpus, "--out", folder / "model", "--cache", folder / "cache", *options)
    assert done.returncode == 0, done.stderr
    return done


def model_id(folder):
    return Model.load(folder / "model").id


@pytest.fixture(scope="module")
def trained(cli, corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    return folder, train(cli, corpus, folder, "--workers", 1)


def test_a_word_model_is_ready_to_serve(cli, trained, tmp_path):
    folder, done = trained
    assert "held-out utterances: 0.0" in done.stdout
    assert f"thinvoice serve --model {folder / 'model'}" in done.stdout
    random = np.random.default_rng(1)
    soundfile.write(tmp_path / "new.wav", np.concatenate([say(word, random) for word in WORDS]), 16000)
    assert cli("transcribe", tmp_path / "new.wav", "--model", folder / "model").stdout.split() == WORDS


def test_wrong_transcripts_are_named_and_training_goes_on(trained):
    assert "s00-0: does not sound like its transcript" in trained[1].stderr
    assert "s01-0: is too short for its transcript" in trained[1].stderr


def test_nothing_is_overwritten(cli, corpus, tmp_path):
    (tmp_path / "model.json").write_text("mine")
    done = cli("train", corpus, "--out", tmp_path)
    assert done.returncode == 1
    assert "not empty" in done.stderr
    assert (tmp_path / "model.json").read_text() == "mine"


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.slow
def test_a_killed_run_on_two_workers_resumes_to_the_same_model(cli, corpus, trained, tmp_path):
    command = [
        THINVOICE,
        "train",
        corpus,
        "--out",
        tmp_path / "model",
        "--cache",
        tmp_path / "cache",
        "--workers",
        "2",
    ]
    with subprocess.Popen(command) as process:
        wait_for(lambda: list(tmp_path.glob("cache/run-*/flat start.step")), process)
        process.send_signal(signal.SIGKILL)
    assert "flat start" not in train(cli, corpus, tmp_path, "--workers", 2).stderr
    assert model_id(tmp_path) == model_id(trained[0])


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_makes_the_same_model(corpus, trained, tmp_path):
    dask, file = Path(sys.executable).with_name("dask"), tmp_path / "scheduler.json"
    common = [
        "--host",
        "127.0.0.1",
        "--scheduler-file",
        file,
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    commands = [["scheduler", "--port", "0"]] + 2 * [
        ["worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
    ]
    cluster = [subprocess.Popen([dask, *command, *common], stderr=subprocess.DEVNULL) for command in commands]
    try:
        wait_for(lambda: file.exists() and file.read_text().endswith("}"), cluster[0])
        options = [
            "--out",
            tmp_path / "model",
            "--cache",
            tmp_path / "cache",
            "--cluster",
            json.loads(file.read_text())["address"],
        ]
        with subprocess.Popen([THINVOICE, "train", corpus, *options]) as process:
            wait_for(lambda: list(tmp_path.glob("cache/run-*/copy 0.step")), process)
            cluster[1].kill()
        assert process.returncode == 0
    finally:
        for each in cluster:
            each.kill()
            each.wait()
    assert model_id(tmp_path) == model_id(trained[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "profile"),
    [(["--profile", "direct", "--levels", "3"], "direct"), (["--units", "triphones", "--graphemes"], "low")],
)
def test_other_recipes_recognise_through_a_server(cli, corpus, tmp_path, options, profile):
    train(cli, corpus, tmp_path, "--workers", 1, *options)
    done = cli("transcribe", corpus / "s07-1.wav", "--model", tmp_path / "model", "--profile", profile)
    assert done.stdout.split() == [WORDS[1]]


@pytest.mark.slow
def test_triphones_with_the_network_learn_real_speech(cli, tmp_path):
    pytest.importorskip("torch")
    an4 = data_path("corpora/an4-train")
    options = [
        "--units",
        "triphones",
        "--lexicon",
        an4 / "an4.dic",
        "--lm",
        an4 / "an4.lm",
        "--network",
        "--epochs",
        3,
    ]
    done = train(cli, an4, tmp_path, *options, "--no-augment")
    shutil.rmtree(tmp_path / "cache")
    assert float(done.stdout.split("utterances: ")[1].split()[0]) < 30
    model = Model.load(tmp_path / "model")
    assert model.hmms.states > 3 * len(model.hmms.units)
    assert model.articulation is not None
