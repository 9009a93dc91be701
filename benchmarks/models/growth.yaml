# No noise, and 2 million pairs out of 4 million candidates.
kind: system
params: {points: 2000}
gamma: 0.95
states:
  capital: {from: 1e-6, to: 2, points: points}
actions:
  kept: {from: 1e-6, to: 2, points: points}
require: kept < capital^0.65
next: {capital: kept}
reward: log(capital^0.65 - kept)
