# Cliff walking: Sutton and Barto, "Reinforcement Learning: An Introduction", 2nd edition, Example 6.6.
# Each step pays -1. A step into the cliff pays -100 and sends you back to the start.
# With sure feet the best path hugs the edge, in 13 steps.
#
#   dpsolve run cliff
#   dpsolve compare cliff --set slip=0,0.1      with unsure feet it keeps its distance
kind: grid
name: Cliff walking
params:
  slip: 0
gamma: 1
slip: slip
reward: -1
map: |
  ............
  ............
  ............
  SCCCCCCCCCCG
legend:
  C: {jump: start, enter: -100}
  G: {terminal: true}
