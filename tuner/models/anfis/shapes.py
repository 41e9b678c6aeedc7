"""The six membership functions, with parameters in MATLAB's order.

Memberships are logarithms, so that a product over many inputs, or a row far from every set, cannot
underflow. Parameters lie along the first axis, and their other axes broadcast against `x`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

TINY = 1e-150
NARROWEST = 0.05  # of a set's spacing: training cannot shrink a set to a spike
STEEPNESS = 8.0  # a sigmoid climbs from 0.02 to 0.98 over one spacing
OUTSIDE = -1e6  # stands for log(0), and falls with distance so that the nearest set takes over


class Layout(NamedTuple):
    """Where sets start, whatever their shape. Each array is inputs by sets by 1."""

    centre: np.ndarray
    spacing: np.ndarray  # the width at half height
    facing: np.ndarray  # 1 where a one-sided set is open to the right, else -1
    left: np.ndarray  # a set with feet must always cover left to right, so that no gap can open
    right: np.ndarray


class Shape(ABC):
    """A family of membership functions."""

    fis_name: str
    roles: tuple[str, ...]  # how each parameter follows a change of units

    @abstractmethod
    def start(self, layout: Layout) -> list[np.ndarray]:
        """The parameters before training."""

    @abstractmethod
    def log_membership(self, x: np.ndarray, parameters: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def derivatives(self, x: np.ndarray, parameters: np.ndarray) -> list[np.ndarray]:
        """Of the log membership, by each parameter."""

    def repair(self, parameters: np.ndarray, layout: Layout) -> None:  # noqa: B027
        """Make the parameters valid again, in place, after a gradient step."""

    def accepts(self, parameters: np.ndarray) -> bool:
        """Whether one set's parameters define a membership function."""
        return all(value != 0 for role, value in zip(self.roles, parameters, strict=True) if role == "width")


class Trapezoidal(Shape):
    fis_name = "trapmf"
    roles: tuple[str, ...] = ("position",) * 4
    corners: tuple[float, ...] = (-0.8, -0.2, 0.2, 0.8)  # in spacings from the centre

    def start(self, layout: Layout) -> list[np.ndarray]:
        return [layout.centre + corner * layout.spacing for corner in self.corners]

    def log_membership(self, x: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        height = np.minimum(*self._sides(x, parameters))
        distance = np.maximum(parameters[0] - x, x - parameters[-1])
        return np.where(height > 0, np.log(height.clip(TINY, 1)), OUTSIDE * (1 + distance))

    def derivatives(self, x: np.ndarray, parameters: np.ndarray) -> list[np.ndarray]:
        rise, fall = self._sides(x, parameters)
        rising = ((rise > 0) & (rise < 1)) / np.maximum(x - parameters[0], TINY)
        falling = ((fall > 0) & (fall < 1)) / np.maximum(parameters[-1] - x, TINY)
        left_top, right_top = -rising * rise, falling * fall
        return [-rising - left_top, left_top, right_top, falling - right_top]

    def repair(self, parameters: np.ndarray, layout: Layout) -> None:
        margin = 2 * NARROWEST * layout.spacing
        parameters[1:-1].sort(axis=0)
        parameters[0] = np.minimum(parameters[0], np.minimum(layout.left, parameters[1]) - margin)
        parameters[-1] = np.maximum(parameters[-1], np.maximum(layout.right, parameters[-2]) + margin)

    def accepts(self, parameters: np.ndarray) -> bool:
        return bool((parameters[:-1] <= parameters[1:]).all())

    @staticmethod
    def _sides(x: np.ndarray, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lines through both sides, measured from the top so that a vertical side includes its edge."""
        rise = 1 + (x - parameters[1]) / np.maximum(parameters[1] - parameters[0], TINY)
        fall = 1 + (parameters[-2] - x) / np.maximum(parameters[-1] - parameters[-2], TINY)
        return rise, fall


class Triangular(Trapezoidal):
    fis_name = "trimf"
    roles = ("position",) * 3
    corners = (-1.0, 0.0, 1.0)

    def derivatives(self, x: np.ndarray, parameters: np.ndarray) -> list[np.ndarray]:
        left, left_top, right_top, right = super().derivatives(x, parameters)
        return [left, left_top + right_top, right]


class Gaussian(Shape):
    fis_name = "gaussmf"
    roles = ("width", "position")

    def start(self, layout: Layout) -> list[np.ndarray]:
        return [layout.spacing / np.sqrt(8 * np.log(2)), layout.centre]

    def log_membership(self, x: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        width, centre = parameters
        return -0.5 * ((x - centre) / width) ** 2

    def derivatives(self, x: np.ndarray, parameters: np.ndarray) -> list[np.ndarray]:
        width, centre = parameters
        z = (x - centre) / width
        by_centre = z / width
        return [by_centre * z, by_centre]

    def repair(self, parameters: np.ndarray, layout: Layout) -> None:
        parameters[0] = np.maximum(parameters[0], NARROWEST * layout.spacing)


class Bell(Shape):
    fis_name = "gbellmf"
    roles = ("width", "power", "position")

    def start(self, layout: Layout) -> list[np.ndarray]:
        return [layout.spacing / 2, np.full_like(layout.centre, 2.0), layout.centre]

    def log_membership(self, x: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        width, power, centre = parameters
        return _log_sigmoid(-2 * power * np.log(np.abs((x - centre) / width) + TINY))

    def derivatives(self, x: np.ndarray, parameters: np.ndarray) -> list[np.ndarray]:
        width, power, centre = parameters
        distance = np.abs(x - centre) + TINY
        log_z = np.log(distance / width)
        rest = 2 * expit(2 * power * log_z)
        return [rest * (power / width), -rest * log_z, rest * power * np.sign(x - centre) / distance]

    def repair(self, parameters: np.ndarray, layout: Layout) -> None:
        parameters[0] = np.maximum(parameters[0], NARROWEST * layout.spacing)
        parameters[1] = np.maximum(parameters[1], 0.5)  # below this the peak is a cusp


class Sigmoid(Shape):
    fis_name = "sigmf"
    roles = ("slope", "position")

    def start(self, layout: Layout) -> list[np.ndarray]:
        return [
            layout.facing * STEEPNESS / layout.spacing,
            layout.centre - layout.facing * layout.spacing / 2,
        ]

    def log_membership(self, x: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        slope, edge = parameters
        return _log_sigmoid(slope * (x - edge))

    def derivatives(self, x: np.ndarray, parameters: np.ndarray) -> list[np.ndarray]:
        slope, edge = parameters
        rest = expit(slope * (edge - x))
        return [rest * (x - edge), rest * -slope]

    def repair(self, parameters: np.ndarray, layout: Layout) -> None:
        parameters[0] = layout.facing * np.maximum(layout.facing * parameters[0], NARROWEST / layout.spacing)


class SigmoidDifference(Shape):
    """|s(u) - s(v)|, computed as s(u) s(-v) (1 - exp(v - u)) for u > v, which does not cancel."""

    fis_name = "dsigmf"
    roles = ("slope", "position", "slope", "position")

    def start(self, layout: Layout) -> list[np.ndarray]:
        slope = STEEPNESS / layout.spacing
        return [slope, layout.centre - layout.spacing / 2, slope, layout.centre + layout.spacing / 2]

    def log_membership(self, x: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        u, v = parameters[0] * (x - parameters[1]), parameters[2] * (x - parameters[3])
        apart = np.log(TINY - np.expm1(-np.abs(u - v)))
        return _log_sigmoid(np.maximum(u, v)) + _log_sigmoid(-np.minimum(u, v)) + apart

    def derivatives(self, x: np.ndarray, parameters: np.ndarray) -> list[np.ndarray]:
        left_slope, left, right_slope, right = parameters
        u, v = left_slope * (x - left), right_slope * (x - right)
        apart = -1 / np.expm1(v - u)  # training keeps u above v
        by_u, by_v = apart - expit(u), expit(-v) - apart
        return [by_u * (x - left), by_u * -left_slope, by_v * (x - right), by_v * -right_slope]

    def repair(self, parameters: np.ndarray, layout: Layout) -> None:
        # Sigmoids of unequal slope cross, and programs disagree on what a negative difference means.
        parameters[::2] = np.maximum((parameters[0] + parameters[2]) / 2, NARROWEST / layout.spacing)
        parameters[3] = np.maximum(parameters[3], parameters[1] + NARROWEST * layout.spacing)


SHAPES: dict[str, Shape] = {
    "triangular": Triangular(),
    "trapezoidal": Trapezoidal(),
    "gaussian": Gaussian(),
    "bell": Bell(),
    "sigmoid": Sigmoid(),
    "dsigmoid": SigmoidDifference(),
}


@dataclass(frozen=True)
class FuzzySet:
    """One named membership function."""

    label: str
    shape: str
    parameters: np.ndarray

    def log_membership(self, x: np.ndarray) -> np.ndarray:
        return SHAPES[self.shape].log_membership(x, self.parameters)

    def rescaled(self, offset: float, scale: float) -> FuzzySet:
        """The same set over `offset + scale * x`, for a positive scale."""
        roles = np.array(SHAPES[self.shape].roles)
        factor = np.select([roles == "slope", roles == "power"], [1 / scale, 1.0], scale)
        return FuzzySet(self.label, self.shape, self.parameters * factor + offset * (roles == "position"))


def _log_sigmoid(z: np.ndarray) -> np.ndarray:
    """Several times faster than scipy.special.log_expit, because NumPy vectorises these calls."""
    return np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z)))
