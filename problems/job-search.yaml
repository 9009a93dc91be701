# McCall's model. Each period an unemployed worker holds one wage offer, and either
# takes it for ever or draws benefit and waits for the next. The best policy accepts
# every offer from a reservation wage up.
#
# Try: dpsolve compare job-search --set benefit=10,25,40
kind: system
name: McCall's job search
description: Accept a wage for ever, or draw benefit and wait for a better offer.
params:
  benefit: 25
gamma: 0.95
states:
  wage: [10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60]    # the offer in hand
actions:
  answer: [reject, accept]    # labels
noise:
  luck: {binomial: [10, 0.5]}
end: answer == accept     # this step is paid, and then the run stops
next:
  wage: 10 + 5 * luck
# Accepting pays wage + gamma wage + gamma^2 wage + ..., all at once.
reward: wage / (1 - gamma) if answer == accept else benefit
