# Two products keep for two days. Each customer who finds no b takes an a instead with probability 1/2.
# A smaller version of the model of Hendrix et al. (2019).
#
# Try: --set switch=0   Without substitution, the profit falls.
kind: system
name: Two substitutable products
description: Order two perishable products, when one can stand in for the other.
params: {most: 4, mean_a: 2, mean_b: 2, switch: 0.5, unit: 0.5}
average: true
states: {fresh_a: 0..most, old_a: 0..most, fresh_b: 0..most, old_b: 0..most}
actions: {order_a: 0..most, order_b: 0..most}
noise:
  want_b: {poisson: mean_b}
  switched: {binomial: [want_b - sold_b, switch]}
  want_a: {poisson: mean_a}
let:
  sold_b: min(want_b, fresh_b + old_b)
  sold_a: min(want_a + switched, fresh_a + old_a)
next:
  fresh_a: order_a
  old_a: fresh_a - max(sold_a - old_a, 0)
  fresh_b: order_b
  old_b: fresh_b - max(sold_b - old_b, 0)
reward: sold_a + sold_b - unit * (order_a + order_b)
