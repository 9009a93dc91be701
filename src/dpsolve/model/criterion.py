"""What is optimised over time."""

from typing import Literal, NamedTuple


class Criterion(NamedTuple):
    gamma: float = 1.0  # 1 for the average criterion
    horizon: int | None = None
    average: bool = False

    @property
    def name(self) -> Literal["finite", "discounted", "total", "average"]:
        if self.average:
            return "average"
        if self.horizon is not None:
            return "finite"
        return "discounted" if self.gamma < 1 else "total"
