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
