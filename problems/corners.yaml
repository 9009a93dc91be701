# The 4x4 grid of Sutton and Barto, "Reinforcement Learning: An Introduction", 2nd edition, Example 4.1.
# Each step pays -1 until a corner ends the run, so a value is minus the expected number of steps.
#
#   dpsolve evaluate corners --policy uniform --iterations 10     Figure 4.1, sweep by sweep
#   dpsolve evaluate corners --policy uniform                     its limit: -14, -20, -22
#   dpsolve run corners --method pi --init-policy up              policy iteration, from a policy that gets stuck
kind: grid
name: Sutton and Barto's 4x4 grid with two terminal corners
gamma: 1
reward: -1
map: |
  T...
  ....
  ....
  ...T
legend:
  T: {terminal: true}
