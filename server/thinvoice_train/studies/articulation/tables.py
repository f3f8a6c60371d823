"""The study's results, as Markdown tables and one plot. Every measurement is kept, so none is made twice."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from thinvoice_server.acoustics.gestures import FEATURES
from thinvoice_shared.frames import Frames
from thinvoice_train import checkpoints
from thinvoice_train.articulation.structures import MANUAL, Edge
from thinvoice_train.evaluation.scoring import Rate
from thinvoice_train.studies.articulation import measures
from thinvoice_train.studies.articulation.edges import by_information, directed
from thinvoice_train.studies.articulation.material import Reference
from thinvoice_train.studies.articulation.measures import Accuracy
from thinvoice_train.studies.articulation.systems import Joint, System, Workshop
from thinvoice_train.studies.laboratory import table

NAMES = list(FEATURES)


@dataclass(frozen=True)
class Trial:
    """The systems on one set of references."""

    workshop: Workshop
    references: Sequence[Reference]
    folder: Path

    def measure(self, name: str, build: Callable[[], System | Joint], step: Frames = 0) -> Accuracy:
        """For a system that labels the model's steps, unless another `step` is given."""
        step = step or self.workshop.model.network.step
        return checkpoints.once(
            self.folder / f"{name}.step", lambda: measures.run(build(), self.references, step)
        )

    def with_edges(self, edges: Sequence[Edge]) -> Accuracy:
        return self.measure(f"edges {sorted(edges)}", partial(self.workshop.dependent, "Gaussian", edges))

    @cached_property
    def independent(self) -> Accuracy:
        return self.measure("independent", partial(self.workshop.independent, "Gaussian"))

    @cached_property
    def orders(self) -> dict[str, Sequence[Edge]]:
        """As many edges of each as the paper adds."""
        ranked = by_information(self.workshop.labels)[: len(MANUAL)]
        by_accuracy = directed(ranked, self.independent.features.tolist())
        return {"By information": ranked, "Directed by accuracy": by_accuracy, "Manual": MANUAL}

    def frame_table(self) -> str:
        """The paper's Table 5."""
        labels = np.concatenate([each.labels for each in self.references])
        commonest = [f"{100 * np.bincount(column).max() / len(labels):.1f}" for column in labels.T]
        combinations, counts = np.unique(labels, axis=0, return_counts=True)
        rows = [
            ["Commonest value", *commonest, "", f"{100 * counts.max() / len(labels):.1f}", len(combinations)]
        ]
        for name, result in self._frame_rows():
            percents = [f"{each:.1f}" for each in (*result.features, result.average)]
            rows.append([name, *percents, result.all_right, result.combinations])
        gained = self.with_edges(MANUAL).all_right_by_utterance - self.independent.all_right_by_utterance
        gain = measures.share_of_frames(gained, self.references)
        return (
            table("Frames right, %:", ["System", *NAMES, "Average", "All six", "Combinations"], rows)
            + f"All six right, manual edges against independent: {gain} points more.\n\n"
        )

    def _frame_rows(self) -> Iterator[tuple[str, Accuracy]]:
        shop = self.workshop
        yield "Gaussian, independent", self.independent
        yield "Gaussian, synchronised silence", self.with_edges(())
        yield "Gaussian, edges by information", self.with_edges(self.orders["By information"])
        yield "Gaussian, manual edges", self.with_edges(MANUAL)
        systems: dict[str, Callable[[], System | Joint]] = {
            "Gaussian, weighted product": partial(shop.calibrated, "Gaussian"),
            "Gaussian, combinations": partial(shop.combinations, "Gaussian"),
            "Gaussian, embedded": partial(shop.embedded, "Gaussian"),
            "Gaussian, embedded, combinations": partial(shop.embedded_combinations, "Gaussian"),
            "BTBN, independent": partial(shop.independent, "BTBN"),
            "BTBN, manual edges": partial(shop.dependent, "BTBN"),
            "BTBN, weighted product": partial(shop.calibrated, "BTBN"),
            "BTBN, combinations": partial(shop.combinations, "BTBN"),
            "Network alone": shop.network_alone,
            "Network as evidence (served)": shop.served,
            "Network as evidence, phone bigram": lambda: shop.with_phones(shop.served()),
        }
        for name, build in systems.items():
            yield name, self.measure(name, build)
        name, step = "Network as evidence, phone bigram, every frame", shop.model.network.step
        yield name, self.measure(name, lambda: shop.with_phones(shop.served(), step), step=1)
        aligned = [each for each in self.references if len(each.speech.states)]
        if aligned:
            outputs = [shop.values_of_state[each.speech.states] for each in aligned]
            yield "Forced alignment", measures.accuracy(outputs, aligned, shop.model.network.step)

    def phone_table(self, tuned_on: "Trial") -> str:
        shop = self.workshop
        systems = {
            "Gaussian monophones": lambda: shop.monophone_evidence("Gaussian"),
            "Gaussian DBN, weighted product": lambda: shop.phone_evidence(shop.calibrated("Gaussian")),
            "Gaussian DBN, combinations": lambda: shop.phone_evidence(shop.combinations("Gaussian")),
            "BTBN monophones": lambda: shop.monophone_evidence("BTBN"),
            "BTBN DBN, weighted product": lambda: shop.phone_evidence(shop.calibrated("BTBN")),
            "BTBN DBN, combinations": lambda: shop.phone_evidence(shop.combinations("BTBN")),
            "BTBN monophones on the network": shop.bottleneck_monophone_evidence,
            "DBN on the network": lambda: shop.phone_evidence(shop.served()),
        }
        rows = []
        for name, build in systems.items():
            weight, _ = tuned_on._phone_errors(name, build, measures.BIGRAM_WEIGHTS)
            rows.append([name, *self._phone_errors(name, build, [weight])])
        return table("Phone errors, %:", ["System", "Bigram weight", "Phone errors"], rows)

    def _phone_errors(self, name: str, build: Callable, weights: Sequence[float]) -> tuple[float, Rate]:
        return checkpoints.once(
            self.folder / f"phones {name} {weights}.step",
            lambda: measures.phone_errors(self.workshop.phone_loop, build(), self.references, weights),
        )

    def edge_table(self) -> str:
        """The paper's Tables 3 and 4."""

        def cells(edges: Sequence[Edge]) -> tuple[str, str]:
            result = self.with_edges(edges)
            added = "+ {} \\| {}".format(*(NAMES[each] for each in edges[-1])) if edges else "no edge"
            return added, f"{result.average:.1f} / {result.all_right}"

        rows = [
            [cell for edges in self.orders.values() for cell in cells(edges[:count])]
            for count in range(len(MANUAL) + 1)
        ]
        head = [cell for name in self.orders for cell in (name, "Average / all six")]
        return table("Frames right on the dev set as edges are added, %:", head, rows)

    def edge_plot(self) -> Figure:
        figure = Figure(figsize=(8, 3.2), layout="constrained")
        panels: dict[str, Callable[[Accuracy], float]] = {
            "Average of the six features": lambda result: result.average,
            "All six right": lambda result: result.all_right.percent,
        }
        for index, (title, read) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(1, 2, index, title=title, xlabel="Edges added", ylabel="% of frames")
            for (name, edges), marker in zip(self.orders.items(), "oxs", strict=True):
                curve = [read(self.with_edges(edges[:count])) for count in range(len(edges) + 1)]
                axes.plot(curve, marker=marker, markersize=4, label=name)
            axes.axhline(read(self.independent), color="grey", linestyle="--", label="Independent")
            axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 0.08))
        return figure
