# A room's heater follows a schedule. The state is the temperature of the air and of the radiator, in degrees
# above the outside; a step is a quarter of an hour. The offset k of the feedback starts the heating before it is due.
#
#   dpsolve run tracking --show 16..24    the stages around the change, counted by steps to go
#   dpsolve simulate tracking --seed 1    one day, with its draughts
kind: lqr
name: Tracking a heating schedule
params:
  night: 10
  day: 15
horizon: 32
A: [[0.85, 0.1], [0.2, 0.8]]
B: [0, 1]                 # the heater warms only the radiator
W: {diag: [0.04, 0]}      # draughts
target: [night if t < 12 else day, 0]
Q: {diag: [1, 0]}         # only the air counts
R: 0.05
P0: {diag: [1, 0]}
start: [10, 15]
