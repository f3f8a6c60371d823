"""Speech with its transcripts, in the layouts that people keep it in."""

from thinvoice_train.corpora.checks import Checked, check
from thinvoice_train.corpora.layouts import read_corpus
from thinvoice_train.corpora.recordings import by_recording, load_audio
from thinvoice_train.corpora.speakers import hold_out
from thinvoice_train.corpora.utterance import Problem, Report, Utterance, refuse

__all__ = [
    "Checked",
    "Problem",
    "Report",
    "Utterance",
    "by_recording",
    "check",
    "hold_out",
    "load_audio",
    "read_corpus",
    "refuse",
]
