# 180,000 state-action pairs with about 100 outcomes each, which lead to only 1,001 distributions.
kind: system
params: {capacity: 1000, largest: 200}
gamma: 0.99
states: {stock: 0..capacity}
actions:
  order: 0..min(largest, capacity - stock)
noise:
  demand: {poisson: 40}
next:
  stock: max(stock - demand + order, 0)
reward: 5 * (stock + order - next.stock) - 0.05 * next.stock - 2 * order - 30 * (order > 0)
