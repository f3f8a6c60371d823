"""Tandem features: the same tied states, with mixtures over the time-delay network's bottleneck."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from thinvoice_server.acoustics.network import Network
from thinvoice_shared.codec import FEATURE_SCALE
from thinvoice_train import phonetics
from thinvoice_train.acoustics.baum_welch import Acoustics, by_state
from thinvoice_train.acoustics.lessons import Lesson
from thinvoice_train.acoustics.targets import BOTTLENECK, LabelledShard, NetworkShape
from thinvoice_train.extraction import Shard
from thinvoice_train.recipes.run import Run, spread

COMPONENTS = 4
_SAMPLED_SHARDS = 24
_EDGE_DROP = 4 * FEATURE_SCALE
"""17 dB. It halved the errors on digits that were cut tight."""


def train_tandem(
    run: Run,
    model: Acoustics,
    clean_lessons: Sequence[Lesson],
    copies: Sequence[Sequence[Shard]],
    shape: NetworkShape,
) -> tuple[Network, Acoustics, list[Lesson]]:
    """`model` aligns the first copy, which is clean. The network learns from all, the mixtures from the second."""
    from thinvoice_train.acoustics.time_delay import train_network

    alignments = run.align("alignments", model, clean_lessons)
    labelled = [
        [
            LabelledShard(shard, alignments[clean.path])
            for shard, clean in zip(copy, copies[0], strict=True)
            if clean.path in alignments
        ]
        for copy in copies
    ]
    hmms = model.hmms
    values = np.zeros((hmms.states, 6), int)
    if phonetics.is_arpabet(hmms.units):
        values = phonetics.feature_values(hmms.units)[hmms.owners[:, 0]]
    last_first = labelled[1:3] + labelled[:1] + labelled[3:]
    network = run.once(
        "network", lambda: train_network(last_first, values, shape, run.folder / "network.epoch", run.say)
    )

    def start() -> Acoustics:
        examples = [example for shard in spread(last_first[0], _SAMPLED_SHARDS) for example in shard.load()]
        observations = np.concatenate([network(statics)[:, :BOTTLENECK] for statics, _ in examples])
        samples = by_state(observations, np.concatenate([states for _, states in examples]), hmms.states)
        family = run.family(observations)
        return replace(model, family=family, mixtures=family.fit([[sample] for sample in samples]))

    lessons = run.lessons("bottleneck", copies[:2][-1], network, hmms)
    tandem = run.reestimate("tandem", run.once("tandem start", start), lessons, passes=1)
    tandem = run.grow("tandem", tandem, lessons, run.recipe.components or COMPONENTS)
    return replace(network, edge_drop=_EDGE_DROP), tandem, lessons
