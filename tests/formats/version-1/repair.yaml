{kind: mdp, gamma: 0.9, source: {file: repair-model.csv}, start: good}
