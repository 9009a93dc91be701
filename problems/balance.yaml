# A pendulum held upright by a motor, in continuous time. Only its angle is measured, with noise,
# so a Kalman filter estimates the speed. The angle is 0 upright.
#
#   dpsolve run balance                                    the linearisation, the gain and the filter
#   dpsolve simulate balance --duration 5 --plot run.png   the controller on the true pendulum
kind: lqr
name: Balancing a pendulum
params:
  g: 9.81                 # gravity over length
  friction: 0.1
continuous: true
dynamics:                 # each state's derivative
  angle: speed
  speed: g * sin(angle) - friction * speed + torque
about: {angle: 0, speed: 0, torque: 0}
Q: {diag: [10, 1]}
R: 0.5
W: {diag: [0, 0.01]}      # gusts push on the speed
C: [1, 0]                 # the sensor reads the angle
V: 0.0001
start: {angle: 0.5}
