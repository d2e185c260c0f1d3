"""Random graphs with labels and decisions, in which the groups' true rates are equal.

Every kind is symmetric in the two groups, so a gap in one graph is sampling noise. Each function
takes a generator, and gives the graph, the labels and the decisions.
"""

from functools import partial

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from skfairgraph import Graph
from skfairgraph.datasets import make_biased_graph, similarity_graph

N_NODES = 2000


def decide(rng, edges, s, shared, hops=1, directed=False):
    """One column is the ``shared`` effect plus noise. The decision averages it over some hops."""
    n_nodes = len(s)
    X = rng.normal(size=(n_nodes, 3))
    X[:, 0] += shared
    G = Graph(X, edges, 1 * s, directed=directed)
    score = X[:, 0]
    for _ in range(hops):
        score = score + 2 * (G.A.T @ score) / np.maximum(G.A.sum(axis=0), 1)
    return G, 1 * (X[:, 0] + rng.normal(size=n_nodes) > 0), 1 * (score > 0)


def mostly(rng, s):
    """These groups for nine nodes in ten."""
    return s ^ (rng.random(len(s)) < 0.1)


def links_within(rng, communities, n_links):
    members, sizes = np.argsort(communities, kind="stable"), np.bincount(communities)
    sources = np.arange(len(communities)).repeat(n_links)
    own = communities[sources]
    return np.stack([sources, members[(sizes.cumsum() - sizes)[own] + rng.integers(sizes[own])]])


def blocks(rng, n_nodes=N_NODES, sizes=(10, 200), n_links=5, leak=0.0, effect=1.0, hops=1):
    communities = np.arange(n_nodes).repeat(rng.integers(*sizes, n_nodes, endpoint=True))[:n_nodes]
    others = rng.integers(n_nodes, size=(2, int(leak * n_nodes)))
    edges = np.hstack([links_within(rng, communities, n_links), others])
    s = mostly(rng, (rng.permutation(communities.max() + 1) % 2 == 1)[communities])
    return decide(rng, edges, s, effect * rng.normal(size=n_nodes)[communities], hops)


def clubs(rng, n_clubs=60):
    """Everyone is in two."""
    s, effects = rng.random(N_NODES) < 0.5, rng.normal(size=n_clubs) / 2**0.5
    first, second = (2 * rng.integers(n_clubs // 2, size=N_NODES) + mostly(rng, s) for _ in "12")
    edges = np.hstack([links_within(rng, each, 3) for each in (first, second)])
    return decide(rng, edges, s, effects[first] + effects[second])


def smooth_field(rng, places, scale):
    waves = places @ rng.normal(size=(places.shape[1], 200)) / scale + rng.uniform(
        0, 2 * np.pi, 200
    )
    return np.cos(waves).sum(axis=1) / 10


def plane(rng, effect=1.0, hops=1):
    places = rng.random((N_NODES, 2))
    edges = np.stack([np.arange(N_NODES).repeat(9), KDTree(places).query(places, 9)[1].ravel()])
    s = mostly(rng, smooth_field(rng, places, 0.1) > 0)
    return decide(rng, edges, s, effect * smooth_field(rng, places, 0.05), hops)


def small_world(rng):
    sources = np.arange(N_NODES).repeat(10)
    targets = (sources + np.tile(np.arange(1, 11), N_NODES)) % N_NODES
    is_rewired = rng.random(len(sources)) < 0.15
    targets[is_rewired] = rng.integers(N_NODES, size=is_rewired.sum())
    shared = np.convolve(rng.normal(size=N_NODES + 29), np.full(30, 30**-0.5), "valid")
    s = mostly(rng, np.arange(N_NODES) // 100 % 2 == 0)
    return decide(rng, np.stack([sources, targets]), s, shared)


def hubs(rng, n_hubs=20, n_follows=2, hops=1, directed=False):
    """Followers mostly choose hubs of their own group, and the first hubs most."""
    s = np.append(np.arange(n_hubs) % 2 == 1, rng.random(N_NODES - n_hubs) < 0.5)
    followers, fame = np.arange(n_hubs, N_NODES).repeat(n_follows), 1 / np.arange(1, n_hubs / 2 + 1)
    chosen = 2 * rng.choice(len(fame), len(followers), p=fame / fame.sum()) + mostly(
        rng, s[followers]
    )
    edges = np.hstack([[chosen, followers], rng.integers(N_NODES, size=(2, N_NODES))])
    return decide(rng, edges, s, 0, hops, directed)


def grown(rng, make, inherited=0.0):
    """A NetworkX graph in which each node takes after its earliest neighbour."""
    A = nx.to_scipy_sparse_array(make(seed=int(rng.integers(2**31))))
    s, shared = rng.random(N_NODES) < 0.5, rng.normal(size=N_NODES)
    is_unlike = rng.random(N_NODES) < 0.1
    for node, parent in enumerate(np.minimum.reduceat(A.indices, A.indptr[:-1])):
        if parent < node:
            s[node] = s[parent] ^ is_unlike[node]
            shared[node] = inherited * shared[parent] + (1 - inherited**2) ** 0.5 * shared[node]
    return decide(rng, A, s, shared)


def homophilous(rng, label_pull=0.3, hops=1):
    seed = int(rng.integers(2**31))
    G, y = make_biased_graph(N_NODES, base_rate_gap=0, label_pull=label_pull, random_state=seed)
    score, loops = G.X[:, :4] @ [-1, 1, -1, 1], G.A + sparse.eye_array(N_NODES)
    for _ in range(hops):
        score = loops @ score / loops.sum(axis=1)
    return G, y, 1 * (score > 0)


def contagious(rng):
    """The column itself, and so the label, has spread over two hops of a random graph."""
    G, _ = make_biased_graph(N_NODES, label_pull=0, random_state=int(rng.integers(2**31)))
    shared = rng.normal(size=N_NODES)
    for _ in range(2):
        shared = shared + 3 * (G.A @ shared) / np.maximum(G.A.sum(axis=1), 1)
    return decide(rng, G.A, G.s == 1, 2 * shared / shared.std(), hops=0)


def similar_rows(rng):
    X = rng.normal(size=(N_NODES, 6))
    s, y = X[:, :2].T + rng.normal(size=(2, N_NODES)) > 0
    return Graph(X, similarity_graph(X, 0.8), 1 * s), 1 * y, 1 * (X[:, 1] > 0)


def random_links(rng):
    return decide(
        rng, rng.integers(N_NODES, size=(2, 5 * N_NODES)), rng.random(N_NODES) < 0.5, 0, 0
    )


def households_in_towns(rng):
    households, towns = np.arange(N_NODES) // 4, np.arange(N_NODES) // 80
    edges = np.hstack([links_within(rng, households, 3), links_within(rng, towns, 1)])
    shared = 0.7 * rng.normal(size=N_NODES)[households] + 0.5 * rng.normal(size=N_NODES)[towns]
    return decide(rng, edges, mostly(rng, (rng.random(N_NODES) < 0.5)[towns]), shared)


def lattice(rng, side=13):
    A = nx.to_scipy_sparse_array(nx.grid_graph([side] * 3))
    places = np.indices([side] * 3).reshape(3, -1).T / side
    s = mostly(rng, smooth_field(rng, places, 0.2) > 0)
    return decide(rng, A, s, smooth_field(rng, places, 0.12))


def shoppers(rng, n_shops=150):
    """Each links to three shops near home, and to no other shopper."""
    homes = np.append(np.arange(n_shops), rng.integers(n_shops, size=N_NODES - n_shops))
    people = np.arange(n_shops, N_NODES).repeat(3)
    shops = (homes[people] + rng.integers(-3, 4, len(people))) % n_shops
    shared = np.bincount(people, rng.normal(size=n_shops)[shops], N_NODES) / 2
    return decide(rng, np.stack([people, shops]), mostly(rng, homes // 15 % 2 == 0), shared)


def teams(rng):
    """Most links are light and random, and the heavy ones stay within teams of 25."""
    own = np.arange(N_NODES) // 25
    ends = np.hstack([links_within(rng, own, 2), rng.integers(N_NODES, size=(2, 6 * N_NODES))])
    weights = rng.lognormal(size=ends.shape[1]) * np.repeat([20, 1], [2 * N_NODES, 6 * N_NODES])
    A = sparse.coo_array((weights, tuple(ends)), shape=(N_NODES, N_NODES))
    return decide(rng, A, mostly(rng, own % 2 == 0), rng.normal(size=N_NODES)[own])


DEPENDENT = {
    "Blocks of 10 to 200": blocks,
    "The same, with no shared effect": partial(blocks, effect=0),
    "The same, sparse and leaky": partial(blocks, n_links=2, leak=0.5),
    "Blocks of 40, too blurred to find": partial(blocks, sizes=(40, 40), n_links=2, leak=4, hops=0),
    "Blocks of 150 to 350": partial(blocks, sizes=(150, 350), leak=0.5),
    "Overlapping clubs": clubs,
    "Nearest neighbours in a plane": plane,
    "A small world": small_world,
    "Twenty hubs": hubs,
    "Preferential attachment": partial(grown, make=partial(nx.barabasi_albert_graph, N_NODES, 2)),
    "Homophily, one layer": homophilous,
    "Homophily, two layers": partial(homophilous, hops=2),
    "Homophily by group alone, three layers": partial(homophilous, label_pull=0, hops=3),
    "Labels that spread over a random graph": contagious,
    "A family tree": partial(
        grown, make=partial(nx.barabasi_albert_graph, N_NODES, 1), inherited=0.8
    ),
    "All descend from a few founders": partial(
        grown, make=partial(nx.powerlaw_cluster_graph, N_NODES, 3, 0.7), inherited=0.7
    ),
}
# These played no part in the design of the intervals.
UNSEEN = {
    "Households in towns": households_in_towns,
    "A cubic lattice": lattice,
    "Directed hubs, two layers": partial(hubs, n_hubs=60, n_follows=3, hops=2, directed=True),
    "Shoppers and shops": shoppers,
    "Weighted teams": teams,
}
INDEPENDENT = {
    "Random links": random_links,
    "Homophily": partial(homophilous, hops=0),
    "Blocks": partial(blocks, effect=0, hops=0),
    "A plane": partial(plane, effect=0, hops=0),
    "Hubs": partial(hubs, hops=0),
    "Rows linked by similarity": similar_rows,
}
