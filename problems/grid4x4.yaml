# The 4x4 grid of Carlos Esteve Yagüe's "Control theory and Reinforcement Learning", Lecture 1 (2020).
# Each step costs c(x) + |u|: the number in the cell being left, plus 1 for moving.
#
#   dpsolve run grid4x4 --stop-change 1                  the lecture's 18 tables for gamma = 0.9
#   dpsolve run grid4x4 --gamma 0.6 --stop-change 0.1    its 10 tables labelled 0.5, which are those of 0.6
#
# The lecture's "tolerance" is the change between two sweeps, not the error: at 1 the corner reads -42, not -50.
kind: grid
name: The lecture's 4x4 grid
gamma: 0.9                # a cost one step later counts 0.9 times as much
actions: [stay, up, down, left, right]
blocked: forbid           # moves off the edge are not offered
cost:
  step:
    - [1, 1, 0, 0]
    - [1, 1, 0, 0]
    - [0, 0, 3, 3]
    - [0, 0, 3, -5]
  move: 1
