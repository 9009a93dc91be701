kind: line
name: The lecture's four states
states: 1..4
actions: [-1, 0, 1]       # step left, stay, step right
horizon: 3
blocked: forbid           # steps off either end are not offered
cost:
  move: {-1: 2, 0: 0, 1: 1}
  final: [0, 10, 0, -10]
