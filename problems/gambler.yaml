# Example 4.3 of Sutton and Barto, Reinforcement Learning, 2nd edition.
# A gambler bets on coin flips until reaching the goal or losing everything.
# The only reward is 1 for reaching the goal, so a value is the chance of doing so.
#
# Try: --set p=0.55   With the odds in your favour, small stakes are best.
kind: system
name: The gambler
description: Bet on a biased coin to reach a goal before going broke.
params:
  p: 0.4                  # the chance of winning a flip
  goal: 100
gamma: 1                  # no discount: the game ends by itself
states:
  capital: 0..goal
terminal: capital == 0 or capital == goal
actions:
  stake: 1..min(capital, goal - capital)    # bounds may use the state
noise:
  win: {bernoulli: p}     # 1 with probability p, else 0
next:
  capital: capital + stake if win else capital - stake
reward: next.capital == goal                # a comparison is worth 1 or 0
start: floor(goal / 2)
