# Gymnasium's FrozenLake-v1 on its 4x4 map. The ice is so slippery that a move goes as intended only a third of
# the time. The best policy often faces away from a hole, not towards the goal: one never slips backwards.
#
#   dpsolve run frozenlake
#   dpsolve run frozenlake --gamma 1        the chance of ever reaching G: 14/17 from the start
#   dpsolve run frozenlake --gamma 1 --horizon 100 --show none      and within Gymnasium's 100 steps
kind: grid
name: FrozenLake
gamma: 0.99
slip: 2/3                 # a third to the left, a third to the right
reward: 0
map: |
  SFFF
  FHFH
  FFFH
  HFFG
legend:
  F: {}                               # frozen: ordinary floor
  H: {terminal: true}                 # a hole
  G: {terminal: true, enter: 1}
