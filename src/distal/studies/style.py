"""The look that the studies' figures share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# The Okabe-Ito colours, which stay distinct under the common forms of colour blindness.
BLUE, ORANGE, GREEN, PINK, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9"
GREY = "#666666"


def panels(*titles: str, columns: int | None = None) -> tuple[Figure, list[Axes]]:
    """A figure with one titled panel for each title. It leaves pyplot's state alone."""
    columns = columns or len(titles)
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(min(12.0, 5.0 * columns), 3.7 * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(len(titles))]
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title, loc="left", fontsize=11)
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def legend(ax: Axes, where: str = "best") -> None:
    ax.legend(loc=where, frameon=False, fontsize=9)  # type: ignore[call-overload]
