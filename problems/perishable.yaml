# Stock keeps for three days, the oldest is sold first, and an order takes two days to arrive.
# A smaller version of the model of De Moor et al. (2022), with Poisson demand.
#
# Try: --set most=15 --set mean=6
kind: system
name: Perishable stock
description: Order goods that keep three days and arrive in two, against shortage and waste.
params: {most: 4, mean: 2, unit: 3, shortage: 5, waste: 7, holding: 1}
gamma: 0.99
states: {due: 0..most, fresh: 0..most, middle: 0..most, old: 0..most}
actions: {order: 0..most}
noise: {demand: {poisson: mean}}
let:
  spoilt: max(old - demand, 0)
  unmet: max(demand - old - middle - fresh, 0)
next:
  due: order
  fresh: due
  middle: max(fresh - max(demand - old - middle, 0), 0)
  old: max(middle - max(demand - old, 0), 0)
cost: unit * order + shortage * unmet + waste * spoilt + holding * (next.middle + next.old)
start: [0, 0, 0, 0]
