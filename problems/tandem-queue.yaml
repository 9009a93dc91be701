# Jobs wait for a first server, then for a second. Each server can work slowly for
# free or fast at a price, and every waiting job costs something per step.
# Steps are so short that one thing happens in each (uniformisation).
#
# Try: --gamma 0.9   A short-sighted manager seldom pays for speed.
kind: system
name: Tandem queue
description: Choose the speeds of two servers in a row, at least average cost.
params:
  room: 8                         # places in each queue
  arrival: 0.25
  rate: {slow: 0.2, fast: 0.35}   # a mapping, looked up by label
  price: {slow: 0, fast: 4}
  loss: 40                        # for a job that finds the first queue full
average: true
states:
  first: 0..room
  second: 0..room
actions:
  one: [slow, fast]
  two: [slow, fast]
noise:
  event:                          # probabilities may use the action
    arrive: arrival
    pass: rate[one]
    leave: rate[two]
    nothing: 1 - arrival - rate[one] - rate[two]
let:
  joins: event == arrive and first < room
  lost: event == arrive and first == room
  passes: event == pass and first > 0 and second < room
  leaves: event == leave and second > 0
next:
  first: first + joins - passes
  second: second + passes - leaves
cost: first + 2 * second + price[one] + price[two] + loss * lost
start: [0, 0]
