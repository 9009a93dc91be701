# The motor is too weak to lift the pendulum, so it must swing to and fro first.
# The angle is 0 upright and pi hanging down. Both variables are continuous: a next
# state between grid points is shared out among the points around it.
#
# Try: --set points=201 --plot pendulum.png
kind: system
name: Pendulum swing-up
description: Swing a pendulum upright with a weak motor, on an interpolated grid.
params:
  g: 9.81                 # gravity over length
  motor: 4                # the largest torque
  dt: 0.1                 # seconds per step
  points: 61              # along each variable; more is nearer the true problem
gamma: 0.98
states:
  angle: {from: -pi, to: pi, points: points - 1, wrap: true}    # pi is -pi
  speed: {from: -8, to: 8, points: points}
actions:
  torque: [-motor, 0, motor]
outside: clip             # a speed beyond 8 counts as 8
next:
  speed: speed + dt * (g * sin(angle) + torque)
  angle: angle + dt * next.speed
cost: angle^2 + 0.1 * speed^2 + 0.01 * torque^2
start: {angle: pi, speed: 0}
