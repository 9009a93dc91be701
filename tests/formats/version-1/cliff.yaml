kind: grid
name: Cliff walking
params:
  slip: 0
gamma: 1
slip: slip
reward: -1
map: |
  ............
  ............
  ............
  SCCCCCCCCCCG
legend:
  C: {jump: start, enter: -100}
  G: {terminal: true}
