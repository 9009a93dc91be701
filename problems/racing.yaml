# The racing car of Berkeley's course CS188. Driving fast pays double, but may warm the engine,
# and driving fast with a warm engine ends the race.
#
#   dpsolve run racing
#   dpsolve explain racing --state cool --iterations 2
kind: mdp
name: Racing car
gamma: 0.5
start: cool
terminal: [overheated]
transitions:              # state, then action, then what it pays and where it leads
  cool:
    slow: {reward: 1, to: cool}
    fast: {reward: 2, to: {cool: 1/2, warm: 1/2}}
  warm:
    slow: {reward: 1, to: {cool: 1/2, warm: 1/2}}
    fast: {reward: -10, to: overheated}
