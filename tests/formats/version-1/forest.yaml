{kind: mdp, gamma: 0.9, source: {file: forest-dense.npz, layout: ASS}, reward: {file: forest-bonus.npy}}
