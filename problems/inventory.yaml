# A shop orders each morning, the goods arrive at once, and unmet demand is lost.
# With a fixed cost per order, the best policy has the form (s, S): when the stock
# is at most s, order up to S.
#
# Try: --set setup=0   Without the fixed cost, the shop tops up every day.
kind: system
name: Inventory
description: Order stock against Poisson demand, with a fixed cost per order.
params:
  capacity: 20
  price: 8                # per unit sold
  unit: 2                 # per unit ordered
  setup: 4                # per order, whatever its size
  holding: 0.3            # per unit left overnight
gamma: 0.95
states:
  stock: 0..capacity
actions:
  order: 0..capacity - stock
noise:
  demand: {poisson: 4}
let:                      # names for use below
  shelf: stock + order
  sold: min(shelf, demand)
next:
  stock: shelf - sold
reward: price * sold - unit * order - setup * (order > 0) - holding * next.stock
start: 0
