# A Markov chain of income, and an action whose bounds depend on the state.
kind: system
params:
  points: 2000
  pay: [0.5, 1, 1.5]
  Pi: [[0.8, 0.15, 0.05], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]]
gamma: 0.96
states:
  assets: {from: 0, to: 20, points: points}
  job: 0..2
let:
  cash: 1.02 * assets + pay[job]
actions:
  spent: {from: 0.01, to: cash, points: 200}
noise:
  offer: {values: 0..2, p: "Pi[job]"}
outside: clip
next: {assets: cash - spent, job: offer}
reward: -1 / spent
