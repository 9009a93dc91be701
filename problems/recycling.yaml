# The recycling robot: Sutton and Barto, "Reinforcement Learning: An Introduction", 2nd edition, Example 3.3.
# Searching for cans pays best but drains the battery, and a flat robot must be rescued.
# The book leaves the numbers open: try your own.
#
#   dpsolve run recycling
#   dpsolve thresholds recycling --vary beta --from 0 --to 1     how good must the battery be to search on?
kind: mdp
name: Recycling robot
params:
  alpha: 0.3              # the chance that a high battery is still high after a search
  beta: 0.6               # the chance that a low battery lasts a search
  search: 1
  wait: 0.1
  rescue: -3
gamma: 0.9
transitions:
  high:
    search: {reward: search, to: {high: alpha, low: 1 - alpha}}
    wait: {reward: wait, to: high}
  low:
    search:
      to:                 # here the reward depends on the outcome
        - {state: low, p: beta, reward: search}
        - {state: high, p: 1 - beta, reward: rescue}
    wait: {reward: wait, to: low}
    recharge: {reward: 0, to: high}
