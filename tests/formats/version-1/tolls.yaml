kind: line
states: 0..3
actions: [0, 1]
terminal: [3]
gamma: 0.5
cost: {file: tolls.csv}
