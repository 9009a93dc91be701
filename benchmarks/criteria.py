"""The finite, total and average criteria: beside a peer where there is one, and at two sizes."""

from benchmarks import peers
from benchmarks import workloads as w
from benchmarks.contest import attempt, fastest, ours
from benchmarks.measure import heading, row

HORIZON, PATIENCE = 100, 300

CONTESTS = [
    ("maze, gamma = 1", w.maze, {"gamma": 1}, {"stormpy, sound": peers.storm_sound}),
    *(
        (f"{family.__name__}, horizon {HORIZON}", family, None, {"QuantEcon": peers.quantecon_backward(HORIZON)})
        for family in (w.garnet, w.maze, w.inventory, w.queue, w.growth)
    ),
]
GROWTH = [
    ("maze, total", {"gamma": 1}, [lambda: w.maze(360), lambda: w.maze(1140)]),
    ("lake, total", {"gamma": 1}, [lambda: w.lake(317, holes=0.2), lambda: w.lake(1000, holes=0.2)]),
    ("garnet, average", {"average": True}, [lambda: w.garnet(10**5, 4, 5), lambda: w.garnet(10**6, 4, 5)]),
    ("replacement, average", {"average": True}, [lambda: w.replacement(10**5), lambda: w.replacement(10**6)]),
    ("queue, average", {"average": True}, [lambda: w.queue(317, arrival=0.22), lambda: w.queue(1000, arrival=0.22)]),
]

if __name__ == "__main__":
    heading("Other criteria", "model", "dpsolve, s", "peer", "its s", "ratio")
    for name, family, criterion, entrants in CONTESTS:
        model = family()
        own = attempt("dpsolve", ours(**criterion or {"gamma": model.gamma, "horizon": HORIZON}), model, PATIENCE)
        peer = fastest(entrants, model, w.maze(10), own.values)
        row([name, own.seconds, *([peer.name, peer.seconds, peer.seconds / own.seconds] if peer else ["none", "", ""])])

    heading("Ten times the size", "model", "states", "seconds", "MiB")
    for name, criterion, sizes in GROWTH:
        small = sizes[0]()
        for model in small, sizes[1]():
            own = attempt("dpsolve", ours(**criterion), model, PATIENCE, small)
            row([name, f"{model.P.shape[1]:,}", *([own.seconds, round(own.mebibytes)] if own else ["no answer", ""])])
