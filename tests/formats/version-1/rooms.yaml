kind: grid
gamma: 0.9
map: {file: rooms.txt}
legend: {G: {terminal: true}}
cost: {file: rooms.csv}
solver: {init: {file: rooms.csv}}
