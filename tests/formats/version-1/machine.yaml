kind: mdp
name: Machine maintenance
params:
  overhaul: 6
  replacement: 15
average: true
cost: {good: 0, worn: 1, poor: 4, broken: 6}      # per week in that state, whatever is done
transitions:
  good:
    run: {to: {good: 0.7, worn: 0.3}}
  worn:
    run: {to: {worn: 0.6, poor: 0.3, broken: 0.1}}
    overhaul: {cost: overhaul, to: good}
  poor:
    run: {to: {poor: 0.5, broken: 0.5}}
    overhaul: {cost: overhaul, to: good}
  broken:
    replace: {cost: replacement, to: good}
