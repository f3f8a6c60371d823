"""A model in a dozen lines."""

from collections.abc import Iterator

from thinvoice_server.model import Model


def summarise(model: Model) -> Iterator[tuple[str, str]]:
    """Labels and their texts."""
    hmms, mixtures, network = model.hmms, model.emissions, model.network
    layers = [layer for block in network.blocks for layer in block.layers]
    weights = sum(layer.weights.size for layer in layers)
    yield "Model", f"{model.name} ({model.id})"
    yield "Profiles", ", ".join(model.codec(name).id for name in model.profiles)
    yield (
        "Network",
        f"{len(layers)} layer{'s' * (len(layers) != 1)}, {weights:,} weights; "
        f"{network.dimensions} values every {10 * network.step} ms",
    )
    yield "Units", f"{len(hmms.units):,}, with {hmms.states:,} states"
    yield (
        "Mixtures",
        f"{len(mixtures.weights):,} components of BTBN({mixtures.order}), over "
        f"{mixtures.quantiser.dimensions} variables of {mixtures.quantiser.levels} levels",
    )
    if articulation := model.articulation:
        evidence = "BTBN mixtures" if articulation.mixtures else "the network's outputs"
        dbn = articulation.dbn
        yield "Articulation", f"{dbn.parents.sum()} edges, {dbn.states} joint states, observing {evidence}"
    else:
        yield "Articulation", "none"
    yield "Lexicon", f"{len(model.pronouncer.lexicon):,} words"
    if ngram := model.ngram:
        yield "Dictation", f"{len(ngram.spoken):,} words, {len(ngram.tables.word):,} n-grams"
    else:
        yield "Dictation", "none; without a grammar, a loop over the lexicon"
    thresholds = (f"{judge.threshold:.2f} ({kind})" for kind, judge in model.calibration.judges.items())
    yield "No-match", f"below a confidence of {', '.join(thresholds)}"
    yield "Search", ", ".join(f"{name} {value:g}" for name, value in vars(model.search).items())
