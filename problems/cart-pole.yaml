# A pole balanced on a cart, linearised about upright. The input is the force on the cart.
# The state is the cart's position and speed, then the pole's angle and its rate.
#
#   dpsolve run cart-pole                      the gain, and the eigenvalues that it moves inside the unit circle
#   dpsolve compare cart-pole --set l=0.5,2    a short pole and a long one
kind: lqr
name: Cart-pole
params:
  M: 1                    # the cart's mass, kg
  m: 0.1                  # the mass at the tip of the pole, kg
  l: 0.5                  # the pole's length, m
  g: 9.81
continuous: {dt: 0.02}    # A and B give dx/dt; the force is held for 20 ms at a time
A:
  - [0, 1, 0, 0]
  - [0, 0, -m * g / M, 0]
  - [0, 0, 0, 1]
  - [0, 0, (M + m) * g / (M * l), 0]
B: [0, 1 / M, 0, -1 / (M * l)]
Q: {diag: [1, 0, 10, 0]}  # stay near the centre, and above all stay upright
R: 0.1
start: [0, 0, 0.1, 0]     # leaning by 0.1 rad
