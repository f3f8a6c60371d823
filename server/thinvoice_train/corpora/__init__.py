"""Speech with its transcripts, in the layouts that people keep it in."""

from thinvoice_train.corpora.checks import read_checked
from thinvoice_train.corpora.layouts import read_corpus
from thinvoice_train.corpora.recordings import by_recording, load_audio
from thinvoice_train.corpora.speakers import hold_out
from thinvoice_train.corpora.utterance import Problem, Report, Utterance, ignore, refuse, vocabulary

__all__ = [
    "Problem",
    "Report",
    "Utterance",
    "by_recording",
    "hold_out",
    "ignore",
    "load_audio",
    "read_checked",
    "read_corpus",
    "refuse",
    "vocabulary",
]
