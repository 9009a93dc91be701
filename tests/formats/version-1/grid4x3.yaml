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
