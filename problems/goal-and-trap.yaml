# Entering G pays +100 and ends the run; entering X pays -100. Moves are certain, and cost nothing.
# From the top right, walking left through X is worth -100 + 0.9 * 100 = -10; going round is worth 72.9.
#
#   dpsolve run goal-and-trap
#   dpsolve evaluate goal-and-trap --policy left
#   dpsolve explain goal-and-trap --state 0,2
kind: grid
name: A goal of +100 beside a trap of -100
gamma: 0.9
reward: 0                 # for every step that enters neither
map: |
  G  X  .
  .  .  .
legend:
  G: {terminal: true, enter: 100}
  X: {enter: -100}
