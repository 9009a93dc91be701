kind: mdp
gamma: 0.5
terminal: ['a "b", c']
start: '007'
transitions:
  =1+1:
    '@go': {cost: 1, to: {=1+1: 1/3, 'a "b", c': 2/3}}
    '-x': {cost: 0.25, to: '007'}
  '007': {café: {cost: 2, to: 7}}
  7: {café: {cost: -1, to: 0.5}}
  0.5: {1: {cost: 1e-5, to: =1+1}}
