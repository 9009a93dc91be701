# Continuous states and continuous noise, so that no two pairs share a row.
kind: system
params: {points: 400, dt: 0.1}
gamma: 0.95
states:
  angle: {from: -pi, to: pi, points: points, wrap: true}
  speed: {from: -8, to: 8, points: points}
actions: {torque: [-4, 0, 4]}
noise:
  gust: {normal: [0, 0.5], points: 5}
outside: clip
next:
  speed: speed + dt * (9.81 * sin(angle) + torque + gust)
  angle: angle + dt * next.speed
cost: angle^2 + 0.1 * speed^2 + 0.01 * torque^2
