# The 5x5 grid of Sutton and Barto, "Reinforcement Learning: An Introduction", 2nd edition, Example 3.5.
# Any action in A pays +10 and lands four rows down; any in B pays +5 and lands two rows down.
# Walking into the edge pays -1. The run never ends.
#
#   dpsolve run teleport                           Figure 3.5, the optimal values
#   dpsolve evaluate teleport --policy uniform     Figure 3.2, those of moving at random
kind: grid
name: Sutton and Barto's grid with teleports
gamma: 0.9
reward: {step: 0, bump: -1}
map: |
  .  A  .  B  .
  .  .  .  .  .
  .  .  .  .  .
  .  .  .  .  .
  .  .  .  .  .
legend:
  A: {teleport: [4, 1], step: 10}     # [row, col], from 0 at the top left
  B: {teleport: [2, 3], step: 5}
