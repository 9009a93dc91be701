# A hospital orders platelets, which arrive at once with one, two or three days left. Demand follows the week.
# A smaller version of the model of Mirjalili (2022), with Poisson demand and ages of our own.
#
# Try: --set setup=0
kind: system
name: Platelets
description: Order blood platelets of uncertain age, against a weekly pattern of demand.
params: {most: 6, means: [3, 3.5, 3.5, 3, 3, 1.5, 1.5], setup: 10, shortage: 20, waste: 5}
gamma: 0.95
states: {day: 0..6, middle: 0..most, old: 0..most}
actions: {order: 0..most}
noise:
  fresh: {binomial: [order, 0.5]}
  older: {binomial: [order - fresh, 0.7]}
  demand: {poisson: "means[day]"}
let:                      # on the shelf after the delivery, by the days left
  two: min(middle + older, most)
  one: min(old + order - fresh - older, most)
  spoilt: max(one - demand, 0)
  unmet: max(demand - one - two - fresh, 0)
next:
  day: (day + 1) % 7
  middle: max(fresh - max(demand - one - two, 0), 0)
  old: max(two - max(demand - one, 0), 0)
cost: setup * (order > 0) + shortage * unmet + waste * spoilt + next.middle + next.old + spoilt
start: [0, 0, 0]
