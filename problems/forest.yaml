# Forest management, the standard example of the MDP toolbox (Chadès and others, 2014).
# Each year, cut the forest and sell the wood, or let it grow and risk a fire. An old forest pays for its wildlife.
#
#   dpsolve run forest
#   dpsolve compare forest --set fire=0.1,0.8
#   dpsolve run forest --average
kind: mdp
name: Forest management
params:
  fire: 0.1               # the chance of a fire in any year
gamma: 0.96
start: young
transitions:
  young:
    wait: {reward: 0, to: {young: fire, grown: 1 - fire}}
    cut: {reward: 0, to: young}
  grown:
    wait: {reward: 0, to: {young: fire, old: 1 - fire}}
    cut: {reward: 1, to: young}
  old:
    wait: {reward: 4, to: {young: fire, old: 1 - fire}}
    cut: {reward: 2, to: young}
