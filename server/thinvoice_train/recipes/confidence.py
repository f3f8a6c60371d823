"""The last step of a run: the speech that calibrates its model's confidences."""

from collections.abc import Sequence
from dataclasses import replace

from thinvoice_server.language.pronouncer import Pronouncer
from thinvoice_server.model import Model
from thinvoice_train.calibration import Heard, calibrate
from thinvoice_train.corpora import Utterance, ignore
from thinvoice_train.recipes.language import sayable
from thinvoice_train.recipes.material import Material
from thinvoice_train.shards import Shard


def calibrated(model: Model, material: Material, dev: Material) -> Model:
    """The copies of `dev` join the held-out speakers.

    Its clean copy alone calibrates words, if it holds any speech: the language model may know the others' text.
    """
    held_out = _heard(
        model.pronouncer, [shard for copy in material.copies for shard in copy], material.held_out
    )
    given = [_heard(model.pronouncer, copy, dev.training + dev.held_out) for copy in dev.copies]
    speech = [*held_out, *(heard for copy in given for heard in copy)]
    tight = [heard.cut_tight() for heard in speech[::2] if len(heard.words) == 1 and not material.direct]
    return replace(
        model, calibration=calibrate(model, material.training, given[0] or held_out, speech + tight)
    )


def _heard(pronouncer: Pronouncer, shards: Sequence[Shard], utterances: Sequence[Utterance]) -> list[Heard]:
    """Those of the utterances whose words the model can say, as the server would get them."""
    wanted = set(sayable(utterances, pronouncer, ignore))
    return [
        Heard(utterance.words or (), statics)
        for shard in shards
        if wanted.intersection(shard.utterances)
        for utterance, statics in zip(shard.utterances, shard.load(), strict=True)
        if utterance in wanted and len(statics)
    ]
