"""Tandem features: the same tied states, with mixtures over the time-delay network's bottleneck."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from thinvoice_server.acoustics.network import Network
from thinvoice_train import phonetics
from thinvoice_train.acoustics.baum_welch import Acoustics, by_state
from thinvoice_train.acoustics.lessons import Lesson
from thinvoice_train.network.targets import BOTTLENECK, STEP, LabelledShard, NetworkShape, label_of_state
from thinvoice_train.recipes.material import Material, spread
from thinvoice_train.recipes.run import Run, observed

COMPONENTS = 2
_FIRST_SHARDS, _MIXTURE_SHARDS = 24, 64


def train_tandem(
    run: Run, model: Acoustics, clean_lessons: Sequence[Lesson], material: Material, shape: NetworkShape
) -> tuple[Network, Acoustics, list[Lesson]]:
    """`model` aligns the clean copy. The network learns from all copies, the mixtures from part of a coded one."""
    from thinvoice_train.network.descent import train_network

    hmms, alignments = model.hmms, run.align("alignments", model, clean_lessons)
    *uncoded, coded = (
        [
            LabelledShard(shard, alignments[clean.path], hmms)
            for shard, clean in zip(copy, material.copies[0], strict=True)
            if clean.path in alignments
        ]
        for copy in (*material.uncoded, material.copies[-1])
    )
    values = np.zeros((hmms.states, 6), int)
    if phonetics.is_arpabet(hmms.units):
        values = phonetics.values_of_state(hmms)
    labels = label_of_state(hmms)
    network, layer = run.once(
        "network", lambda: train_network(uncoded, values, shape, run.folder / "network.epoch", run.say)
    )

    def start() -> Acoustics:
        takes = [take for shard in spread(coded, _FIRST_SHARDS) for take in shard.load()]
        observations = np.concatenate([network(take.statics)[:, :BOTTLENECK] for take in takes])
        samples = by_state(observations, np.concatenate([take.states[::STEP] for take in takes]), hmms.states)
        family = run.btbns(observations)
        return replace(model, family=family, mixtures=family.fit([[samples[label]] for label in labels]))

    lessons = run.lessons("bottleneck", spread(material.copies[-1], _MIXTURE_SHARDS), network, hmms)
    tandem = run.reestimate("tandem", run.once("tandem start", start), lessons, passes=1)
    tandem = run.grow("tandem", tandem, lessons, run.recipe.components or COMPONENTS, passes=1)
    layer = replace(layer, weights=layer.weights[labels], offsets=layer.offsets[labels])
    return network, replace(tandem, mixtures=layer.tilt(tandem.mixtures, observed(lessons))), lessons
