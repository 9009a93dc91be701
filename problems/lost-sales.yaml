# An order takes three periods to arrive, and unmet demand is lost. No order-up-to rule is optimal.
# A smaller case from the test bed of Zipkin (2008).
#
# Try: --set penalty=9
kind: system
name: Lost sales
description: Order stock with a lead time of three periods, when unmet demand is lost.
params: {penalty: 4, mean: 5, position: 26, most: 9}
average: true
states: {stock: 0..position, soon: 0..most, late: 0..most}
exclude: stock + soon + late > position
actions: {order: "0..min(most, position - stock - soon - late)"}
noise: {demand: {poisson: mean}}
let: {left: "max(stock - demand, 0)"}
next: {stock: left + soon, soon: late, late: order}
cost: left + penalty * max(demand - stock, 0)
