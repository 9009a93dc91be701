kind: lqr
name: Double integrator
params:
  effort: 0.3
A: [[1, 1], [0, 1]]       # position += speed
B: [[0], [1]]             # speed += push
Q: [[1, 0], [0, 0]]       # only the position costs
R: effort
horizon: 20
P0: [[1, 0], [0, 0]]      # paid once, at the horizon
start: [1, 0]
