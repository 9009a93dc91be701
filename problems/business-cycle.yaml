# Growth with productivity shocks and full depreciation, on a coarser grid than that of Aruoba and
# Fernandez-Villaverde (2015). The middle row of their matrix sums to 1.0001; here its 0.9837 is 0.9836.
# Without a grid, it is best to save the share alpha * gamma of output.
#
# Try: --set points=17820   Their grid, with 1.6 billion pairs of a state and an action.
kind: system
name: Real business cycle
description: Split output between consumption and capital, under persistent shocks.
params:
  points: 100
  alpha: 1/3
  steady: (alpha * gamma)^(1 / (1 - alpha))
  productivity: [0.9792, 0.9896, 1, 1.0106, 1.0212]
  moves:
    - [0.9727, 0.0273, 0, 0, 0]
    - [0.0041, 0.9806, 0.0153, 0, 0]
    - [0, 0.0082, 0.9836, 0.0082, 0]
    - [0, 0, 0.0153, 0.9806, 0.0041]
    - [0, 0, 0, 0.0273, 0.9727]
gamma: 0.95
states:
  capital: {from: steady / 2, to: 3 * steady / 2, points: points}
  shock: 0..4
actions:
  saved: {from: steady / 2, to: 3 * steady / 2, points: points}
noise:
  drawn: {values: 0..4, p: "moves[shock]"}
next: {capital: saved, shock: drawn}
reward: (1 - gamma) * log(productivity[shock] * capital^alpha - saved)
