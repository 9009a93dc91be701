"""What is optimised over time."""

from enum import StrEnum
from typing import NamedTuple, cast


class CriterionName(StrEnum):
    FINITE = "finite"
    DISCOUNTED = "discounted"
    TOTAL = "total"
    AVERAGE = "average"


class Criterion(NamedTuple):
    gamma: float = 1.0  # 1 for the average criterion
    horizon: int | None = None
    average: bool = False

    def with_horizon(self, length: float) -> Criterion:
        """In continuous time the horizon is any length of time. All other problems have a whole number of steps."""
        return self._replace(horizon=cast(int, length), average=False)

    @property
    def name(self) -> CriterionName:
        if self.average:
            return CriterionName.AVERAGE
        if self.horizon is not None:
            return CriterionName.FINITE
        return CriterionName.DISCOUNTED if self.gamma < 1 else CriterionName.TOTAL
