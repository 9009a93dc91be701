kind: mdp
name: Weather in the Land of Oz
description: >
  Kemeny and Snell's chain. Oz never has two nice days in a row. In the long run 2/5 of the days are rainy, 1/5 are
  nice and 2/5 are snowy. Try 'dpsolve chain weather --steps 2 --to snow'.
states: [rain, nice, snow]
matrix:
  - [1/2, 1/4, 1/4]
  - [1/2, 0, 1/2]
  - [1/4, 1/4, 1/2]
start: nice
report:
  wet: state != nice
# 'dpsolve chain' needs neither of these. With them, 'dpsolve run' gives the share of nice days as the gain.
reward: {nice: 1}
average: true
