# Noise that changes with the time, so that each of 200 stages is another model.
kind: system
params: {capacity: 300}
horizon: 200
states: {stock: 0..capacity}
actions: {order: 0..capacity - stock}
noise:
  demand: {poisson: 30 + 20 * sin(2 * pi * t / 52)}
next:
  stock: max(stock + order - demand, 0)
cost: 2 * order + 0.1 * next.stock + 6 * max(demand - stock - order, 0)
