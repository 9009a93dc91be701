"""What one writes without dpsolve: arrays built with numpy, solved by QuantEcon. Prints the first state's value."""

import sys

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse, stats


def inventory(capacity: int = 1000, largest: int = 200) -> DiscreteDP:
    stock, order = np.nonzero(np.add.outer(np.arange(capacity + 1), np.arange(largest + 1)) <= capacity)
    demand = np.arange(100)
    chance = stats.poisson.pmf(demand, 40)
    shelf = (stock + order)[:, None]
    left = np.maximum(shelf - demand, 0)
    reward = (5 * (shelf - left) - 0.05 * left) @ chance - 2 * order - 30 * (order > 0)
    P = sparse.csr_matrix((np.tile(chance, len(stock)), left.ravel(), np.arange(len(stock) + 1) * len(demand)))
    return DiscreteDP(reward, P, 0.99, stock, order)


def car_rental(cap: int = 20) -> DiscreteDP:
    """Arranged by hand for speed: each place's day is worked out once, and the two are multiplied."""
    cars, counts = np.arange(cap + 1), np.arange(40)

    def day(asked: float, back: float) -> tuple[np.ndarray, np.ndarray]:
        rented = np.minimum(cars[:, None], counts)
        evening = np.minimum((cars[:, None] - rented)[:, :, None] + counts, cap)
        chance = np.outer(stats.poisson.pmf(counts, asked), stats.poisson.pmf(counts, back)).ravel()
        P = np.array([np.bincount(row.ravel(), chance, cap + 1) for row in evening])
        return P, rented @ stats.poisson.pmf(counts, asked)

    (P_a, rented_a), (P_b, rented_b) = day(3, 3), day(4, 2)
    a, b, move = (axis.ravel() for axis in np.meshgrid(cars, cars, np.arange(-5, 6), indexing="ij"))
    fits = (a - move >= 0) & (a - move <= cap) & (b + move >= 0) & (b + move <= cap)
    state, move, a, b = (a * (cap + 1) + b)[fits], move[fits], (a - move)[fits], (b + move)[fits]
    P = (P_a[a][:, :, None] * P_b[b][:, None, :]).reshape(len(state), -1)
    return DiscreteDP(10 * (rented_a[a] + rented_b[b]) - 2 * abs(move), P, 0.9, state, move + 5)


if __name__ == "__main__":
    model = {"inventory": inventory, "car-rental": car_rental}[sys.argv[1]]()
    print(model.solve("modified_policy_iteration", epsilon=1e-6, max_iter=10_000).v[0])
