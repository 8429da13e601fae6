"""A figure placed by hand, for those drawn once per participant or map.

matplotlib spends most of its time on ticks and layout, so this has neither.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from latentbold.report.plots.style import GREY


class Sheet:
    """Positions are in inches from the top left corner."""

    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure((width, height))
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self.axes.set_axis_off()

    def text(self, x: float, y: float, text: str, ha: str = "left", **look: Any) -> None:
        self.axes.text(x, y, text, ha=ha, va="center", **look)

    def small(self, x: float, y: float, text: str, ha: str = "left") -> None:
        self.text(x, y, text, ha, size=7, color=GREY)

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 0.6, **look: Any
    ) -> None:
        self.axes.add_artist(Line2D(x, y, color=colour, linewidth=width, **look))

    def image(self, x: float, y: float, width: float, height: float, pixels: np.ndarray) -> None:
        """`pixels` is RGB from 0 to 1, top row first."""
        image = AxesImage(self.axes, extent=(x, x + width, y + height, y), interpolation="nearest")
        image.set_data((pixels[..., :3] * 255).round().astype(np.uint8))
        self.axes.add_image(image)
