kind: system
horizon: 2
params:
  price: {file: price.csv}
  rate: {idle: 0, busy: 0.5}
states: {level: 0..3, mode: [idle, busy]}
actions: {add: 0..3 - level, stop: [0, 1]}
noise: {used: {bernoulli: 0.3}}
terminal: level == 3 and mode == busy
end: stop and used
next: {level: 'max(level + add - used, 0)', mode: busy if used else idle}
reward:
  step: price[level, 1] - price[level, 2] * add + rate[mode] + 2 * stop
  final: 1.5
solver: {init_policy: 'add = 0, stop = 0'}
