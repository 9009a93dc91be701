# The 4x3 world of Russell and Norvig, "Artificial Intelligence: A Modern Approach", 3rd edition, chapter 17.
# A move goes as intended 80% of the time, and to either side 10% of the time. The numbers are exits.
# How much each step hurts decides whether the agent takes the long way round, risks the -1, or dives into it.
#
#   dpsolve run grid4x3
#   dpsolve compare grid4x3 --set living=-2,-0.04,-0.01
#   dpsolve thresholds grid4x3 --vary living --from -2 --to -0.001
kind: grid
name: Russell and Norvig's 4x3 world
params:
  living: -0.04           # the reward for each step
gamma: 1                  # no discount: the run ends at an exit
slip: 0.2
reward: living
map: |
  .  .  .  +1
  .  #  .  -1
  S  .  .  .
