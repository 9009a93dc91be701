# A mass on a line. The state is its position and its speed, and the input is a push.
#
#   dpsolve run double-integrator                              P and K at each of the 20 stages
#   dpsolve run double-integrator --horizon inf --method vi    the same recursion, run to its limit
#   dpsolve compare double-integrator --set effort=0.3,10      a dearer push brakes more gently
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
