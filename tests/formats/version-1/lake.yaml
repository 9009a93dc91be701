{kind: mdp, gamma: 0.9, source: {gymnasium: FrozenLake-v1, options: {is_slippery: false}}}
