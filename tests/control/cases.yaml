# LQR problems with published or exactly worked answers. One with `says` has none, and must give that reason.

- name: hidden-unstable-mode
  source: 'worked exactly. The cost sees only y = x1 - 3 x2, with y'' = 0.8 y + u, so P = p [1,-3]''[1,-3], p = (sqrt(65)
    - 7)/40. Rounding feeds the unseen mode at 2: the recursion from 0 ends at the stabilising P[0][0] = 3.106 and doubling
    at 3.891.'
  problem:
    A:
    - [1.7, 0.9]
    - [0.3, 1.1]
    B: [1, 0]
    Q:
    - [0.01, -0.03]
    - [-0.03, 0.09]
    R: 1
  expect:
    P:
    - [0.02655644370746374, -0.07966933112239122]
    - [-0.07966933112239122, 0.23900799336717365]
    K:
    - [0.020695554634329674, -0.062086663902989024]
    stable: false

- name: stabilize-costs-more
  source: worked exactly. Doubling and the recursion from 0 stay at P = 0, the least cost, which does not stabilise.
  problem: {A: 2, B: 1, Q: 0, R: 1, stabilize: true}
  expect:
    P:
    - [3]
    K:
    - [1.5]
    stable: true

- name: stabilize-not-attained
  source: worked exactly. Stabilising gains cost K/(2 - K), with infimum 0 at K = 0, which does not stabilise. scipy returns
    P = 0 without complaint; dlqr raises.
  problem: {A: 1, B: 1, Q: 0, R: 1, stabilize: true}
  says: not attained

- name: not-stabilisable-but-finite
  source: worked exactly. P = 1/(1 - 0.72) = 25/7. Eigenvalues of the loop scaled by gamma, 0.85, would call a diverging
    system stable.
  problem: {A: 1.2, B: 0, Q: 1, R: 1, gamma: 0.5}
  expect:
    P:
    - [3.5714285714285716]
    K:
    - [0]
    stable: false
    eigenvalues:
    - [1.2, 0]

- name: diverges-with-tiny-relative-residual
  source: worked exactly. P_k = k. The relative residual is 1/P, so after 20 doublings it is under 1e-6 although the cost
    is infinite.
  problem: {A: 1, B: 0, Q: 1, R: 1}
  says: eigenvalue 1 (in x1) cannot be controlled

- name: riccati-root-is-a-maximum
  source: 'worked exactly. u = 0 costs -5 x^2 each step: unbounded. scipy, dlqr, doubling and the recursion all return
    P = -3.618 with a stable loop. Only R + B''PB = -2.618 < 0 gives it away.'
  problem: {A: 1, B: 1, Q: -5, R: 1}
  says: 'stabilize: true'

- name: limit-from-zero-is-not-least-cost
  source: worked exactly. The total is x^2 + 2x + 2 sum(u^2), least at u = 0. The recursion from 0 has constant = -1 at
    every horizon (u = 1 on the last step is never paid back), which no infinite run attains.
  problem:
    A: 0
    B: 1
    Q: 1
    R: 1
    q: [1]
    r: [-1]
  expect:
    P:
    - [1]
    p: [1]
    constant: 0
    K:
    - [0]
    k: [0]

- name: average-constant-with-noise
  source: worked exactly. The stationary variance is 4/3, so a long-run mean of 0 needs constant = -8/3.
  problem: {A: 1, B: 1, Q: 1, R: 2, W: 1}
  expect:
    P:
    - [2]
    K:
    - [0.5]
    average_cost: 2
    constant: -2.6666666666666665

- name: target-is-not-an-equilibrium
  source: worked exactly. The best steady state is x = 0.8, u = 0.4, costing 0.2 a step. Shifting x by the target and
    forgetting the offset (A - I) target gives average_cost 0; adding a constant state gives a Riccati equation with no
    finite solution.
  problem:
    A: 0.5
    B: 1
    Q: 1
    R: 1
    target: [1]
  expect:
    P:
    - [1.1327822185373186]
    K:
    - [0.2655644370746374]
    k: [-0.6124515496597099]
    average_cost: 0.2

- name: darex-1
  source: DAREX 1 (Benner, Laub and Mehrmann, 1995); closed form
  problem:
    A:
    - [4.0, 3.0]
    - [-4.5, -3.5]
    B:
    - [1.0]
    - [-1.0]
    Q:
    - [9.0, 6.0]
    - [6.0, 4.0]
    R:
    - [1.0]
    stabilize: true
  expect:
    P:
    - [14.562305898749054, 9.70820393249937]
    - [9.70820393249937, 6.47213595499958]

- name: darex-3
  source: DAREX 3 (Benner, Laub and Mehrmann, 1995); closed form
  problem:
    A:
    - [2.0, -1.0]
    - [1.0, 0.0]
    B:
    - [1.0]
    - [0.0]
    Q:
    - [0.0, 0.0]
    - [0.0, 1.0]
    R:
    - [0.0]
    stabilize: true
  expect:
    P:
    - [1.0, 0.0]
    - [0.0, 1.0]

- name: darex-5
  source: DAREX 5 (Benner, Laub and Mehrmann, 1995); closed form
  problem:
    A:
    - [0.0, 1.0]
    - [0.0, 0.0]
    B:
    - [0.0]
    - [1.0]
    Q:
    - [1.0, 2.0]
    - [2.0, 4.0]
    R:
    - [1.0]
    stabilize: true
  expect:
    P:
    - [1.0, 2.0]
    - [2.0, 4.23606797749979]

- name: darex-8
  source: DAREX 8 (Benner, Laub and Mehrmann, 1995); scipy 1.17
  problem:
    A:
    - [-0.6, -2.2, -3.6, -5.400018]
    - [1.0, 0.6, 0.8, 3.399982]
    - [0.0, 1.0, 1.8, 3.799982]
    - [0.0, 0.0, 0.0, -0.999982]
    B:
    - [1.0, -1.0, -1.0, -1.0]
    - [0.0, 1.0, -1.0, -1.0]
    - [0.0, 0.0, 1.0, -1.0]
    - [0.0, 0.0, 0.0, 1.0]
    Q:
    - [2.0, 1.0, 3.0, 6.0]
    - [1.0, 2.0, 2.0, 5.0]
    - [3.0, 2.0, 6.0, 11.0]
    - [6.0, 5.0, 11.0, 22.0]
    R:
    - [1.0, 0.0, 0.0, 0.0]
    - [0.0, 1.0, 0.0, 0.0]
    - [0.0, 0.0, 1.0, 0.0]
    - [0.0, 0.0, 0.0, 1.0]
    stabilize: true
  expect:
    P:
    - [2.8178002857869604, 2.2101602202722037, 4.997305238833874, 10.02526574489304]
    - [2.2101602202722037, 4.530484712644069, 6.257605864706317, 12.998250797622589]
    - [4.997305238833874, 6.257605864706317, 13.192802180664803, 24.447713284205]
    - [10.02526574489304, 12.998250797622589, 24.447713284205, 47.47122982687483]

- name: darex-12
  source: DAREX 12 (Benner, Laub and Mehrmann, 1995); closed form
  problem:
    A:
    - [0.0, 1000000.0]
    - [0.0, 0.0]
    B:
    - [0.0]
    - [1.0]
    Q:
    - [1.0, 0.0]
    - [0.0, 1.0]
    R:
    - [1.0]
    stabilize: true
  expect:
    P:
    - [1.0, 0.0]
    - [0.0, 1000000000001.0]

- name: darex-14
  source: DAREX 14 (Benner, Laub and Mehrmann, 1995); closed form
  problem:
    A:
    - [0.99999999, 0.0, 0.0, 0.0]
    - [1.0, 0.0, 0.0, 0.0]
    - [0.0, 1.0, 0.0, 0.0]
    - [0.0, 0.0, 1.0, 0.0]
    B:
    - [1.0e-08]
    - [0.0]
    - [0.0]
    - [0.0]
    Q:
    - [0.0, 0.0, 0.0, 0.0]
    - [0.0, 0.0, 0.0, 0.0]
    - [0.0, 0.0, 0.0, 0.0]
    - [0.0, 0.0, 0.0, 1.0]
    R:
    - [0.25]
    stabilize: true
  expect:
    P:
    - [30901699.782986246, 0.0, 0.0, 0.0]
    - [0.0, 1.0, 0.0, 0.0]
    - [0.0, 0.0, 1.0, 0.0]
    - [0.0, 0.0, 0.0, 1.0]

- name: golden-ratio
  source: Scalar A=B=Q=R=1; scipy 1.17
  problem:
    A:
    - [1.0]
    B:
    - [1.0]
    Q:
    - [1.0]
    R:
    - [1.0]
  expect:
    P:
    - [1.6180339887498947]

- name: matlab-dare
  source: MATLAB dare documentation example; scipy 1.17
  problem:
    A:
    - [-0.9, -0.3]
    - [0.7, 0.1]
    B:
    - [1.0]
    - [1.0]
    Q:
    - [1.0, 0.0]
    - [0.0, 3.0]
    R:
    - [0.1]
  expect:
    P:
    - [4.768663094705012, 0.9438279297536252]
    - [0.9438279297536252, 3.236929392657378]

- name: two-steps
  source: by hand
  problem: {A: 1, B: 1, Q: 1, R: 1, P0: 1, horizon: 2}
  expect:
    stages.0.P:
    - [1.6]
    stages.1.P:
    - [1.5]
    stages.2.P:
    - [1]
    stages.0.K:
    - [0.6]
    stages.1.K:
    - [0.5]

- name: nilpotent
  source: by hand
  problem:
    A:
    - [0, 2]
    - [0, 0]
    B: [0, 1]
    Q: 1
    R: 1
  expect:
    P:
    - [1, 0]
    - [0, 5]
