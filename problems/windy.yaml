# The windy grid world: Sutton and Barto, "Reinforcement Learning: An Introduction", 2nd edition, Example 6.5.
# The wind carries you up as you leave a middle column, so the shortest way to G overshoots it: 15 steps.
#
#   dpsolve run windy
#   dpsolve simulate windy
#
# For the king's moves of Exercise 6.9, add up-left, up-right, down-left and down-right to the actions.
kind: grid
name: Windy grid world
gamma: 1
reward: -1
actions: [up, down, left, right]
map: |
  .  .  .  .  .  .  .  .  .  .
  .  .  .  .  .  .  .  .  .  .
  .  .  .  .  .  .  .  .  .  .
  S  .  .  .  .  .  .  G  .  .
  .  .  .  .  .  .  .  .  .  .
  .  .  .  .  .  .  .  .  .  .
  .  .  .  .  .  .  .  .  .  .
wind: [0, 0, 0, 1, 1, 1, 2, 2, 1, 0]    # rows pushed up, by column
legend:
  G: {terminal: true}
