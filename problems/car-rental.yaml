# Example 4.2 of Sutton and Barto, Reinforcement Learning, 2nd edition.
# Jack rents out cars at two places, a and b, and can move up to five overnight.
# Cars that come back can be rented from the next day on.
#
# Try: --method pi   Policy iteration, as in the book's Figure 4.2.
kind: system
name: Jack's car rental
description: Move cars overnight between two places with Poisson rentals and returns.
params:
  cap: 20                 # parking spaces at each place
  fee: 10                 # earned per rental
  haul: 2                 # paid per car moved
gamma: 0.9
states:
  a: 0..cap
  b: 0..cap
actions:
  move: -min(b, 5)..min(a, 5)     # from a to b; negative is the other way
require: a - move <= cap and b + move <= cap
noise:
  asked_a: {poisson: 3}
  asked_b: {poisson: 4}
  back_a: {poisson: 3}
  back_b: {poisson: 2}
let:
  rented_a: min(a - move, asked_a)
  rented_b: min(b + move, asked_b)
next:
  a: min(a - move - rented_a + back_a, cap)
  b: min(b + move - rented_b + back_b, cap)
reward: fee * (rented_a + rented_b) - haul * abs(move)
