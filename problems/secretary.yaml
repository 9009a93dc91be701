# T candidates come in random order. After each interview you hire or wait, and
# you win only by hiring the best of all. The answer: let about T/e go by, then
# hire the first who beats everyone so far. That wins with probability near 1/e.
#
# Try: --horizon 100
kind: system
name: The secretary problem
description: Hire the best of T candidates, who are seen one at a time.
horizon: 10
states:
  candidate: [best, other]    # is this one the best so far?
actions:
  choice: [wait, hire]
noise:
  # At time t you see number t + 1. The next is the best so far 1 time in t + 2.
  record: {bernoulli: 1 / (t + 2)}
end: choice == hire
next:
  candidate: best if record else other
# The best of the first t + 1 is the best of all T with probability (t + 1) / T.
reward: (t + 1) / T if choice == hire and candidate == best else 0
start: best
