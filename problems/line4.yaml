# The four states in a line of Carlos Esteve Yagüe's "Control theory and Reinforcement Learning", Lecture 1 (2020).
# There are three decisions, and then the final cost of wherever you stand. State 4 pays best, and the way
# there leads through state 2, which is the worst place to stop: watch the policy change with the steps to go.
#
#   dpsolve run line4
#   dpsolve run line4 --horizon 2      from state 1, the goal is now out of reach
kind: line
name: The lecture's four states
states: 1..4
actions: [-1, 0, 1]       # step left, stay, step right
horizon: 3
blocked: forbid           # steps off either end are not offered
cost:
  move: {-1: 2, 0: 0, 1: 1}
  final: [0, 10, 0, -10]
