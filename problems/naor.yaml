kind: system
name: Naor's queue
description: >
  Customers arrive at one server, in continuous time. Each that is admitted brings a reward, and each in the system
  costs 1 per unit of time (Naor, 1969). It is best to admit while fewer than 6 are there.
params:
  arrival: 0.9
  service: 1
  value: 20
  room: 20
average: true
states:
  n: 0..room
actions:
  admit: 0..(n < room)
events:
  arrive: {rate: arrival * admit, next: {n: n + 1}, reward: value}
  leave: {rate: service * (n > 0), next: {n: n - 1}}
reward: -n
start: 0
report:
  customers: n
  busy: n > 0
  admitted: admit
