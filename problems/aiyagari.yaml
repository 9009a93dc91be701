kind: system
name: Aiyagari's household
description: >
  A household with a risky wage saves, and cannot borrow (Aiyagari, 1994). Its mean assets in the long run are the
  economy's supply of capital at this interest rate. Try 'dpsolve chain aiyagari'.
gamma: 0.96
params:
  r: 0.03
  w: 1
states:
  a: {from: 0, to: 20, points: 101}    # assets
  z: {ar1: [0.9, 0.15], points: 5}     # the logarithm of productivity
actions:
  saved: {from: 0, to: 20, points: 101}
let:
  c: w * exp(z) + (1 + r) * a - saved
require: c > 0
next:
  a: saved
reward: log(c)
report:
  assets: a
  consumption: c
  constrained: saved == 0
