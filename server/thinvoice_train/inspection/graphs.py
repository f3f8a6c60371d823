"""Drawings of a model's graphs: a tree that ties states, a component's Bayesian network, and the DBN."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thinvoice_server.acoustics.btbn import BtbnMixtures
from thinvoice_server.acoustics.costs import COST_PER_NAT
from thinvoice_server.acoustics.dbn import Dbn
from thinvoice_server.acoustics.gestures import FEATURES

Point = tuple[float, float]

_HEXAGON = [(2.5, 0), (0, -1), (5, -1), (2.5, -3), (5, -2), (0, -2)]
"""For the six features: no edge crosses a node."""


def draw_tree(tree: Mapping[str, Any], title: str) -> Figure:
    """From `trees.Node.describe`. It reads like an outline: under each question, yes and then no."""
    figure = Figure()
    axes = _blank(figure.add_axes((0, 0, 1, 1)), title)
    rows: list[int] = []

    def place(node: Mapping[str, Any], depth: int, answer: str) -> int:
        row = len(rows)
        rows.append(depth)
        if "question" not in node:
            _label(
                axes,
                (depth, -row),
                f"{answer}state {node['state']}, {node['steps']:,} steps",
                "white",
                "left",
            )
            return row
        _label(axes, (depth, -row), f"{answer}{node['question']}?", "lightsteelblue", "left")
        for side in ("yes", "no"):
            below = place(node[side], depth + 1, f"{side}  →  ")
            axes.plot(
                [depth + 0.3, depth + 0.3, depth + 1], [-row, -below, -below], color="0.5", linewidth=0.8
            )
        return row

    place(tree, 0, "")
    axes.set(xlim=(-0.5, max(rows) + 8), ylim=(0.3 - len(rows), 0.7))
    figure.set_size_inches(0.35 * (max(rows) + 8.5), min(0.27 * (len(rows) + 0.4), 200))
    return figure


def draw_component(mixtures: BtbnMixtures, component: int, title: str) -> Figure:
    """Variables from left to right, each below its parents."""
    variables = mixtures.quantiser.dimensions
    parents = [[each for each in row if each < variables] for row in mixtures.parents[component].tolist()]
    points = _layered(parents)
    figure = Figure(
        figsize=(1 + 0.3 * variables, 1.5 - 0.55 * min(y for _, y in points)), layout="constrained"
    )
    _draw_network(
        _blank(figure.add_subplot(), title), [str(each) for each in range(variables)], parents, points
    )
    return figure


def draw_dbn(dbn: Dbn, title: str) -> Figure:
    """The edges within a step, and beside them the matrix of transitions that the search uses."""
    figure = Figure(figsize=(15, 7.5), layout="constrained")
    graph, matrix = figure.subplots(1, 2)
    parents = [np.flatnonzero(row).tolist() for row in dbn.parents]
    _draw_network(_blank(graph, title), list(FEATURES), parents, _HEXAGON)
    note = "Each feature also depends on its own last value and on the silence node, and is observed."
    graph.text(0, 0, note, transform=graph.transAxes, size=9)

    image = matrix.imshow(dbn.transitions / COST_PER_NAT, "viridis_r", interpolation="nearest")
    figure.colorbar(image, label="nats", shrink=0.6)
    names = [
        " ".join(
            dict.fromkeys(
                of[value] for of, value in zip(FEATURES.values(), row, strict=True) if of[value] != "nil"
            )
        )
        for row in dbn.values
    ]
    matrix.set_yticks(range(dbn.states), [f"{name}  {state}" for state, name in enumerate(names)], size=7)
    matrix.set(title="Transitions between joint states", xlabel="to")
    return figure


def _layered(parents: Sequence[Sequence[int]]) -> list[Point]:
    depth: dict[int, int] = {}
    for node in TopologicalSorter(dict(enumerate(parents))).static_order():
        depth[node] = max((depth[parent] + 1 for parent in parents[node]), default=0)
    return [(node, -depth[node]) for node in range(len(parents))]


def _draw_network(
    axes: Axes, names: Sequence[str], parents: Sequence[Sequence[int]], points: Sequence[Point]
) -> None:
    boxes = [
        _label(axes, point, name, "lightsteelblue", "center")
        for point, name in zip(points, names, strict=True)
    ]
    for child, own in enumerate(parents):
        for parent in own:
            style = {
                "arrowstyle": "-|>",
                "color": "0.35",
                "linewidth": 0.8,
                "connectionstyle": "arc3,rad=0.12",
            }
            ends = {"patchA": boxes[parent], "patchB": boxes[child]}
            axes.annotate("", points[child], points[parent], arrowprops=style | ends, zorder=4)
    axes.set(xlim=(-0.7, len(points) - 0.3), ylim=(min(y for _, y in points) - 0.5, 0.5))


def _label(axes: Axes, point: Point, text: str, colour: str, align: str) -> Any:
    """Gives the box around the text."""
    box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "0.5", "linewidth": 0.6}
    return axes.text(*point, text, ha=align, va="center", size=9, bbox=box, parse_math=False).get_bbox_patch()


def _blank(axes: Axes, title: str) -> Axes:
    axes.set_axis_off()
    axes.set_title(title, loc="left", parse_math=False)
    return axes
