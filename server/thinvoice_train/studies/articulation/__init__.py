"""The articulatory paper's comparisons, on the bundled model's forced alignments. Choices are made on the dev set."""

from thinvoice_server.model import Model
from thinvoice_train import checkpoints
from thinvoice_train.studies.articulation.material import references, training_speech
from thinvoice_train.studies.articulation.systems import Workshop
from thinvoice_train.studies.articulation.tables import Trial
from thinvoice_train.studies.laboratory import Findings, Laboratory

HOURS = 2


def study(laboratory: Laboratory) -> Findings:
    model = Model.load()
    folder = (
        laboratory.cache
        / f"articulation-{checkpoints.digest(model.id, laboratory.corpora.resolve(), laboratory.toy)}"
    )
    folder.mkdir(parents=True, exist_ok=True)
    speech = checkpoints.once(folder / "speech.step", lambda: training_speech(laboratory, model, HOURS))
    workshop = Workshop(model, speech, folder)

    def trial(corpus: str) -> Trial:
        (own := folder / corpus).mkdir(exist_ok=True)
        return Trial(
            workshop,
            checkpoints.once(own / "references.step", lambda: references(laboratory, model, corpus)),
            own,
        )

    tuned, tested = trial("read-dev"), trial(laboratory.measured("read"))
    return Findings(tested.frame_table() + tested.phone_table(tuned) + tuned.edge_table(), tuned.edge_plot())
