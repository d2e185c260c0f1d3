"""FairGB, FairSAD, FairINV and FairGKD, against plain versions of their equations."""

import ast
import inspect
from collections import Counter
from functools import partial
from itertools import combinations, product

import numpy as np
import pytest
import torch
from helpers import make_trainer, points
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from torch.nn import functional
from torch.testing import assert_close
from torch_geometric import nn as pyg

from skfairgraph import (
    FairGBClassifier,
    FairGKDClassifier,
    FairGNNClassifier,
    FairINVClassifier,
    FairSADClassifier,
    Graph,
    base,
    compare,
    load_model,
    nn,
    save_model,
)
from skfairgraph._graph import aggregation
from skfairgraph._methods import fairgb, fairgkd, fairinv, fairsad
from skfairgraph.datasets import make_biased_graph

pytestmark = pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.ConstantPredictionWarning")

G, y = make_biased_graph(400, label_signal=3, random_state=0)
SMALL, SMALL_Y = make_biased_graph(40, degree=4, random_state=1)
QUICK = {
    "FairGB": FairGBClassifier(max_epochs=40, random_state=0),
    "FairSAD": FairSADClassifier(max_epochs=10, random_state=0),
    "FairINV": FairINVClassifier(max_epochs=40, stage_epochs=30, random_state=0),
    "FairGKD": FairGKDClassifier(max_epochs=60, stage_epochs=20, random_state=0),
}
TURNED_OFF = {
    "FairGB": {"blend": False, "balance": False},
    "FairSAD": {"alpha": 0, "beta": 0},
    "FairINV": {"n_partitions": 0},
    "FairGKD": {"distil": False},
}
every_method = pytest.mark.parametrize("name", QUICK)


@pytest.fixture(autouse=True)
def seeded_torch():
    with nn.seeded(0):
        yield


def quick(name, **parameters):
    return clone(QUICK[name]).set_params(**parameters)


def accuracy(model, graph=G, labels=y):
    half = len(labels) // 2
    return model.fit(graph[:half], labels[:half]).score(graph[half:], labels[half:])


def spy(monkeypatch, owner, name):
    """A list that gets the arguments and the result of each call."""
    calls, original = [], getattr(owner, name)

    def record(*arguments):
        calls.append((*arguments, original(*arguments)))
        return calls[-1][-1]

    monkeypatch.setattr(owner, name, record)
    return calls


def first_epoch(model):
    """The trainer and the epoch of a model on the small graph, before any update of its network."""
    made, make_epoch = [], model.make_epoch

    def idle(trainer):
        made.extend([trainer, make_epoch(trainer)])
        return lambda number: {}

    model.set_params(max_epochs=1, validation_fraction=0, random_state=0).make_epoch = idle
    model.fit(SMALL, SMALL_Y)
    return made


@pytest.fixture
def steps(monkeypatch):
    """The losses that optimisers are given from now on. They take no step."""

    def start():
        losses = []
        monkeypatch.setattr(nn.Adam, "step", lambda self, loss: losses.append(loss.item()))
        return losses

    return start


def binary_loss(z, label):
    return -functional.logsigmoid(z if label else -z)


def margins(logits):
    return (logits[:, 1] - logits[:, 0]).detach()


def gcn_matrix(A):
    with_loops = torch.tensor(A.toarray()).float() + torch.eye(A.shape[0])
    factors = with_loops.sum(dim=1).rsqrt()
    return factors[:, None] * with_loops * factors


# What all four promise


@pytest.mark.parametrize("module", [fairgb, fairsad, fairinv, fairgkd])
def test_a_method_uses_public_names_alone(module):
    nodes = list(ast.walk(ast.parse(inspect.getsource(module))))
    public = {"base": base.__all__, "nn": [*nn.__all__, "Epoch", "Validate"]}
    for each in nodes:
        if isinstance(each, ast.ImportFrom) and each.level:
            assert each.level == 2
            assert {name.name for name in each.names} <= set(public[each.module])
        elif isinstance(each, ast.Import | ast.ImportFrom):
            assert "skfairgraph" not in ast.unparse(each)
    own = {each.name for each in nodes if isinstance(each, ast.FunctionDef)}
    private = {e.attr for e in nodes if isinstance(e, ast.Attribute) and e.attr.startswith("_")}
    assert private <= own
    assert not {name for name in private - {"__init__"} if hasattr(base.NetworkClassifier, name)}


@every_method
def test_each_learns_on_bail(name, benchmark_graph):
    bail, model = benchmark_graph("bail"), type(QUICK[name])(random_state=0)
    split = {"cv": [(bail.train, bail.test)], "validation": bail.val}
    scores = compare([model], bail.graph, bail.target, **split, verbose=False).iloc[0]
    assert scores.accuracy >= 0.8
    assert scores.roc_auc >= 0.84


@pytest.mark.parametrize("name", ["FairGB", "FairSAD"])
def test_those_that_read_groups_narrow_the_gaps(name):
    graph, labels = make_biased_graph(
        3000, n_features=10, base_rate_gap=0.35, include_s=True, random_state=21
    )
    fair = type(QUICK[name])(random_state=0)
    plain, fair = (
        points(each.fit(graph[:1000], labels[:1000]), graph[1000:], labels[1000:])
        for each in (clone(fair).set_params(**TURNED_OFF[name]), fair)
    )
    assert fair["gaps"] < 0.8 * plain["gaps"]
    assert fair["balanced_accuracy"] > 62


@pytest.mark.parametrize("name", ["FairINV", "FairGKD"])
def test_the_others_read_no_groups_unless_asked(name):
    with_groups, without = (quick(name).fit((G.X, G.A, s), y) for s in (G.s, None))
    assert_array_equal(with_groups.predict_proba(tuple(G)), without.predict_proba(tuple(G)))
    assert not without.needs_groups()
    asked = quick(name, gap_weight=2, patience=None).fit(G, y)
    gaps = asked.history_["delta_sp"] + asked.history_["delta_eo"]
    assert asked.needs_groups()
    assert_allclose(asked.history_["score"], with_groups.history_["score"] - 2 * gaps, atol=1e-6)


@pytest.mark.parametrize("name", ["FairGB", "FairINV", "FairGKD"])
def test_turned_off_it_is_the_plain_backbone(name):
    ours = quick(name, encoder="gcn", **TURNED_OFF[name]).fit(G, y)
    shared = {k: v for k, v in ours.get_params().items() if k in FairGNNClassifier().get_params()}
    plain = FairGNNClassifier(**shared, lam=0, sparsity=0, updates_per_epoch=1).fit(G, y)
    assert_allclose(ours.history_["roc_auc"], plain.history_["roc_auc"], atol=1e-3)


@pytest.mark.parametrize("name", ["FairGB", "FairINV", "FairGKD"])
@pytest.mark.parametrize(
    ("encoder", "n_layers"),
    [("gcn", 2), ("gin", 1), ("sage", 2), ("gat", 1), ("mlp", 1), (pyg.GCNConv, 1)],
)
def test_encoders_with_three_classes_and_groups(name, encoder, n_layers):
    graph = make_biased_graph(300, n_classes=3, n_groups=3, label_signal=3, random_state=0)
    assert accuracy(quick(name, encoder=encoder, n_layers=n_layers), *graph) > 0.5


AWKWARD = {
    "three classes and groups": make_biased_graph(
        300, n_classes=3, n_groups=3, label_signal=4, random_state=0
    ),
    "an empty cell": (Graph(G.X, G.A, G.s * y), y),
    "groups that are the classes": (Graph(G.X, G.A, y), y),
    "most groups unknown": (G.hide_groups(np.arange(400) % 20 > 0), y),
    "no labelled node's group known": (G.hide_groups(slice(200)), y),
    "no edges": (Graph(G.X, None, G.s), y),
    "directed and weighted": (Graph(G.X, 3.5 * sparse.triu(G.A), G.s, directed=True), y),
    "sparse features": (Graph(sparse.csr_array(G.X), G.A, G.s), y),
}


@every_method
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_graphs(name, case):
    # Where the group gives the class away, a fair model is right to lose accuracy.
    weaker = {"beta": 0.01} if name == "FairSAD" else {}
    plain, fair = (
        accuracy(quick(name, gap_weight=0, **each), *AWKWARD[case])
        for each in (TURNED_OFF[name], weaker)
    )
    assert fair > max(plain - 0.1, 0.6)


@every_method
def test_wide_sparse_features_are_read_or_refused_with_advice(name):
    words = sparse.csr_array((400, 11_000))  # unused, so that there is nothing to overfit
    graph = Graph(sparse.hstack([sparse.csr_array(G.X), words], "csr"), G.A, G.s)
    if QUICK[name].makes_features_dense:
        with pytest.raises(ValueError, match="TruncatedSVD"):
            quick(name).fit(graph, y)
    else:
        assert accuracy(quick(name), graph) > 0.65


@every_method
def test_small_batches_with_sampled_neighbours(name, monkeypatch):
    monkeypatch.setattr(aggregation, "MAX_EXACT_EDGES", 50)
    monkeypatch.setattr(aggregation, "SAMPLED_EDGES", 50)
    assert accuracy(quick(name, batch_size=32)) > 0.75


@every_method
def test_weights_shift_the_decisions(name):
    graph, labels = make_biased_graph(400, label_signal=0.5, random_state=0)
    low = quick(name, class_weight={0: 5, 1: 1}).fit(graph, labels)
    high = quick(name).fit(graph, labels, sample_weight=1 + 4 * labels)
    assert high.predict(graph).mean() > low.predict(graph).mean() + 0.2


@every_method
def test_a_saved_model_predicts_the_same(name, tmp_path):
    model = quick(name, max_epochs=8).fit(G, y)
    save_model(tmp_path / "model.skops", model)
    loaded = load_model(tmp_path / "model.skops").model
    assert_array_equal(loaded.predict_proba(G), model.predict_proba(G))


# FairGB


def test_fairgb_draws_partners_uniformly_from_the_opposite_cells():
    same, other = np.array([0, 0, 0, 0, 1, 1, -1, 0, 0]), np.array([0, 1, 2, 1, 0, 0, 1, -1, 0])
    partners, rng = fairgb.Partners(same, other), np.random.default_rng(0)
    for i in range(9):
        known = [j for j in range(9) if min(same[i], other[i], same[j], other[j]) >= 0]
        allowed = [j for j in known if same[j] == same[i] and other[j] != other[i]] or [i]
        counts = Counter(partners.draw(np.full(3000, i), rng))
        assert sorted(counts) == allowed
        assert_allclose(list(counts.values()), 3000 / len(allowed), rtol=0.1)


def test_fairgb_cuts_the_neighbours_to_a_random_nodes_degree():
    star = Graph(np.zeros((6, 1)), [(0, 1), (0, 2), (0, 3), (0, 4), (1, 2)]).A
    rows = fairgb.some_neighbours(star[np.ones(6000, int)], star, np.random.default_rng(0))
    # Node 1 has two neighbours, and the degrees are 4, 2, 2, 1, 1 and 0.
    assert_allclose(np.bincount(np.diff(rows.indptr)) / 6000, [1 / 6, 2 / 6, 3 / 6], atol=0.02)
    assert_allclose(rows.toarray().mean(axis=0), [2 / 3, 0, 2 / 3, 0, 0, 0], atol=0.02)
    assert rows.toarray().max() == 1


@pytest.mark.parametrize("eta", [0, 1])
def test_fairgb_loss(eta, monkeypatch, steps):
    trainer, epoch = first_epoch(FairGBClassifier(eta=eta, blend_neighbours=False, warmup_epochs=0))
    blends, losses = spy(monkeypatch, FairGBClassifier, "_blends"), steps()
    neighbours = spy(monkeypatch, fairgb, "some_neighbours")
    epoch(0)
    ((_, _, own, partner, share, _),), labels, s = blends, SMALL_Y, SMALL.s
    assert sorted(own) == list(range(40))
    assert_array_equal(labels[own] != labels[partner], eta == 1)
    assert_array_equal(s[own] != s[partner], eta == 0)

    # The blends are appended to a dense graph, with edges into them alone.
    into_blends, x = neighbours[0][-1].toarray(), trainer.reader.features
    assert (into_blends <= SMALL.A.toarray()[own]).all()
    A = np.pad(np.vstack([SMALL.A.toarray(), into_blends]), [(0, 0), (0, 40)])
    mean = torch.tensor(A / np.maximum(A.sum(axis=1, keepdims=True), 1)).float()
    x = np.vstack([x, share[:, None] * x[own] + (1 - share[:, None]) * x[partner]])
    x, encoder = torch.tensor(x).float(), trainer.network.encoder
    h = encoder.first(torch.cat([trainer.reader.scale_aggregate(mean @ x), x], dim=1))
    h = encoder.between[0](h / h.norm(dim=1, keepdim=True))
    h = encoder.later[0](torch.cat([mean @ h, h], dim=1))
    z = margins(trainer.network.head(h / h.norm(dim=1, keepdim=True)))[40:]

    terms = [(z[n], i, share[n]) for n, i in enumerate(own)]
    terms += [(z[n], j, 1 - share[n]) for n, j in enumerate(partner)]
    R = Counter()
    for logit, i, part in terms:
        R[labels[i], s[i]] += part * abs(logit.sigmoid().item() - labels[i])
    w = {cell: min(R.values()) / (total + 1e-6) for cell, total in R.items()}
    total = sum(part * w[labels[i], s[i]] * binary_loss(z, labels[i]) for z, i, part in terms)
    assert losses == pytest.approx([total.item() / 40], rel=1e-4)


def test_fairgb_draws_neighbours_from_both_nodes_by_their_shares(monkeypatch):
    model, A = FairGBClassifier(), SMALL.A.toarray()
    trainer, neighbours = first_epoch(model)[0], spy(monkeypatch, fairgb, "some_neighbours")
    model._blends(trainer, np.full(4000, 3), np.full(4000, 8), np.full(4000, 0.7))
    assert A[3].any() & A[8].any()
    assert_allclose(neighbours[0][0].mean(axis=0), 0.7 * A[3] + 0.3 * A[8], atol=0.03)


def test_fairgb_keeps_the_classes_level_where_a_cell_is_empty():
    gradients, labels = np.array([1.0, 3, 2, 8, 100]), np.array([0, 0, 0, 1, 1])
    weights = fairgb.cell_weights(gradients, labels, groups=np.array([0, 0, 1, 0, -1]))
    assert_allclose(weights, [0.5, 0.5, 1, 0.5, 0.625], rtol=1e-5)


# FairSAD


def plain_channels(encoder, x, A):
    """The masked embedding, edge by edge."""
    h = torch.zeros(len(x), 4, 4)
    for u, v in zip(*np.nonzero(A + np.eye(len(x))), strict=True):
        shares = encoder.reassign(encoder.assign(torch.cat([x[v], x[u]]))).softmax(dim=0)
        for k, part in enumerate(encoder.project(x[v]).split(4)):
            h[u, k] += shares[k] * encoder.mix[k](part)
    h = h + encoder.bias
    return (h / h.norm(dim=2, keepdim=True)).flatten(1) * encoder.mask_logits.softmax(dim=1)[:, 0]


def plain_distance_correlation(a, b):
    centring = torch.eye(len(a)) - 1 / len(a)
    P, Q = (centring @ (each[:, None] - each).abs() @ centring for each in (a, b))
    return (P * Q).mean() / (P.square().mean() * Q.square().mean() + 1e-9).sqrt()


def test_fairsad_loss(monkeypatch, steps):
    trainer, epoch = first_epoch(FairSADClassifier(alpha=0.3, beta=0.7, updates_per_epoch=1))
    network, batch = trainer.network, next(trainer.labelled_batches())
    network.encoder.bias.detach().normal_()
    H = plain_channels(network.encoder, torch.tensor(trainer.reader.features), SMALL.A.toarray())
    assert_close(network.embed(batch), H)

    guesses, losses = spy(monkeypatch, fairsad, "identification_loss"), steps()
    epoch(0)
    L_y = sum(map(binary_loss, margins(network.head(H)), SMALL_Y)) / 40
    L_id = sum(functional.cross_entropy(guesses[0][0][:, k], torch.full([40], k)) for k in range(4))
    L_dc = sum(
        plain_distance_correlation(H[:, 4 * k + j], H[:, 4 * m + j])
        for (k, m), j in product(combinations(range(4), 2), range(4))
    )
    L_s = sum(abs(np.cov(SMALL.s, column, bias=True)[0, 1]) for column in H.detach().T)
    assert losses == pytest.approx([(L_y + 0.3 * (L_id + L_dc) + 0.7 * L_s).item()], rel=1e-4)


def test_fairsad_covariance_with_three_groups_and_unknown_ones():
    h, s = torch.randn(30, 2), torch.arange(30) % 4
    memberships, known = functional.one_hot(s)[:, :3].float(), s < 3
    expected = sum(
        max(abs(np.cov(s[known] == group, column[known], bias=True)[0, 1]) for group in range(3))
        for column in h.T
    )
    assert fairsad.group_covariance(h, memberships).item() == pytest.approx(expected, rel=1e-5)


def test_fairsad_draws_its_mask_in_training_alone():
    trainer, _ = first_epoch(FairSADClassifier(dropout=0))
    network, batch = trainer.network, next(trainer.labelled_batches())
    assert network.embed(batch).equal(network.embed(batch))
    assert not network.train().embed(batch).allclose(network.embed(batch))


def test_fairsad_needs_channels_of_one_width():
    with pytest.raises(ValueError, match="hidden_size must be a multiple of n_channels"):
        FairSADClassifier(n_channels=3).fit(G, y)


# FairINV


def test_fairinv_instability_is_the_derivative_by_a_scale():
    logits, q, labels = torch.randn(20, 3), torch.randn(20, 2).softmax(dim=1), torch.arange(20) % 3
    batch, scale = (
        nn.Batch(None, y=labels, weights=torch.rand(20)),
        torch.ones((), requires_grad=True),
    )
    losses = functional.cross_entropy(scale * logits, labels, reduction="none") * batch.weights
    g = [torch.autograd.grad((each * losses).mean(), scale, retain_graph=True)[0] for each in q.T]
    assert_close(fairinv.instability(logits, batch, q), g[0] ** 2 + g[1] ** 2)


def test_fairinv_partitions_raise_the_instability(monkeypatch):
    found = spy(monkeypatch, fairinv, "instability")
    quick("FairINV", n_partitions=1, stage_epochs=50).fit(G, y)
    assert found[-1][-1] > 2 * found[0][-1]


def test_fairinv_loss(monkeypatch, steps):
    partitions = spy(monkeypatch, FairINVClassifier, "_learn_partition")
    trainer, epoch = first_epoch(FairINVClassifier(alpha=0.4, stage_epochs=5))
    losses = steps()
    epoch(0)
    x, A, labels = torch.tensor(trainer.reader.features), gcn_matrix(SMALL.A), torch.tensor(SMALL_Y)

    def encode(encoder, weights):
        weighted = A * weights.clone().fill_diagonal_(1)
        weighted *= A.sum(dim=1, keepdim=True) / weighted.sum(dim=1, keepdim=True)
        return encoder.layers[0](trainer.reader.scale_aggregate(weighted @ x))

    means = []
    for *_, partition in partitions:
        h = partition.embeddings
        pairs = torch.stack(
            [torch.cat([h[u], h[target]]) for target in range(40) for u in range(40)]
        )
        v = partition.edge_scorer(pairs).sigmoid().view(40, 40).detach()
        q = partition.head(torch.cat([encode(partition.encoder, v), torch.eye(2)[labels]], dim=1))
        z = margins(trainer.network.head(encode(trainer.network.encoder, 1 - v)))
        for e in range(2):
            if members := [i for i in range(40) if q[i].argmax() == e]:
                means.append(np.mean([binary_loss(z[i], labels[i]) for i in members]))
    assert len(means) > len(partitions) == 3
    assert losses == pytest.approx([np.var(means, ddof=1) + 0.4 * np.mean(means)], rel=1e-4)


# FairGKD


def plain_contrastive_loss(U, V, tau):
    def c(U, V):
        across, within = (
            (functional.cosine_similarity(U[:, None], each, dim=2) / tau).exp() for each in (V, U)
        )
        return -(across.diag() / (across.sum(dim=1) + within.sum(dim=1) - within.diag())).log()

    return 2 * (c(U, V) + c(V, U)).mean()


@pytest.mark.parametrize("tau", [0.5, 0.9])
def test_fairgkd_contrastive_loss_and_its_gradient(tau):
    pair = torch.randn(2, 30, 5, requires_grad=True)
    ours, plain = fairgkd.contrastive_loss(*pair, tau), plain_contrastive_loss(*pair, tau)
    assert_close(ours, plain)
    assert_close(*(torch.autograd.grad(each, pair) for each in (ours, plain)))


def test_fairgkd_structure_expert_reads_ones():
    encoder = fairgkd.StructureEncoder(4)
    batch = nn.Reader.fit(SMALL.data, encoder.plan).batch(np.arange(40))
    assert_close(encoder(batch), encoder.linear(gcn_matrix(SMALL.A) @ torch.ones(40, 1)))


def test_fairgkd_teacher_is_a_linear_blend_of_the_experts(monkeypatch):
    stages = spy(monkeypatch, FairGKDClassifier, "_embeddings")
    trainer, _ = first_epoch(FairGKDClassifier(stage_epochs=40))
    (plain, features, structure), teacher = (e[-1] for e in stages), trainer.shared["teacher"]
    assert [each[2].encoder.uses_edge_weights() for each in stages[:2]] == [True, False]
    inputs = torch.cat([features, structure, torch.ones(40, 1)], dim=1).double()
    assert_close(
        (inputs @ inputs.pinverse() @ teacher.double()).float(), teacher, atol=1e-3, rtol=0
    )
    own, others = (plain_contrastive_loss(teacher, each, 0.5) for each in (plain, plain.flip(0)))
    assert own < others - 1


def test_fairgkd_student_loss(steps):
    trainer, epoch = first_epoch(FairGKDClassifier(gamma=0.7, temperature=0.4, stage_epochs=5))
    network, batch = trainer.network, next(trainer.labelled_batches())

    def plain_losses():
        L_y = sum(map(binary_loss, margins(network(batch)), SMALL_Y)) / 40
        C = plain_contrastive_loss(network.embed(batch), trainer.shared["teacher"], 0.4)
        return np.array([L_y.item(), C.item()])

    first = plain_losses()
    assert epoch(0)["label_weight"] == 0.5
    network.head.weight.detach().mul_(10)  # changes one loss, and not the other
    (L_y, C), losses = plain_losses(), steps()
    epoch(1)
    r_y, r_c = (np.array([L_y, C]) / first) ** 0.7
    w = r_y / (r_y + r_c)
    assert abs(w - 0.5) > 0.01
    assert losses == pytest.approx([w * L_y + (1 - w) * C], rel=1e-4)


# The extension points that they use

ENCODERS = [("gcn", 1), ("gcn", 3), ("gin", 2), ("sage", 1), ("sage", 2), ("gat", 2), ("sgc", 2)]
ENCODERS += [("mlp", 1), *((partial(kind, num_layers=2), 1) for kind in (pyg.GCN, pyg.GraphSAGE))]


@pytest.mark.parametrize(("encoder", "n_layers"), ENCODERS)
def test_new_nodes_are_read_as_in_a_graph_that_has_them(encoder, n_layers):
    A = sparse.csr_array(1.5 * sparse.triu(G.A) + sparse.tril(G.A, -100))
    trainer = make_trainer(Graph(G.X, A, G.s, directed=True), y, encoder=encoder, n_layers=n_layers)
    reader, copied = trainer.reader, np.array([5, 399, 5, 0])
    incoming = sparse.vstack(
        [reader.data.incoming[[7, 300, 90]], sparse.csr_array((1, 400))], "csr"
    )
    larger = sparse.block_array([[A, incoming.T], [None, sparse.csr_array((4, 4))]])
    larger = Graph(np.vstack([G.X, G.X[copied]]), larger, directed=True)
    expected = nn.Reader(larger.data, reader.plan, reader.scaling).batch(np.arange(400, 404))
    batch = reader.batch_of_new_nodes(reader.features[copied], incoming)
    assert_close(trainer.network(batch), trainer.network(expected))


@pytest.mark.parametrize("encoder", ["gin", "sage", "gat", partial(pyg.GCN, num_layers=2)])
def test_reweighted_edges_are_read_as_in_a_graph_that_has_them(encoder):
    trainer, nodes = make_trainer(G, y, encoder=encoder, n_layers=2), np.arange(0, 400, 40)
    reader, strengths = trainer.reader, torch.rand(400, 400) + 0.1
    batch = reader.batch(nodes, raw=True)
    among = strengths[batch.sources][:, batch.sources]
    weighted = Graph(G.X, G.A.toarray() * strengths.numpy(), directed=True)
    expected = nn.Reader(weighted.data, reader.plan, reader.scaling).batch(nodes)
    batch = batch.reweight_edges(lambda source, target: among[source, target])
    assert_close(trainer.network(batch), trainer.network(expected))


def test_another_networks_trainer_shares_the_task_and_notes_its_use_of_groups():
    trainer = make_trainer(G, y)
    network = nn.Network(nn.make_encoder("sage", 8, 4, dropout=0.5), torch.nn.Linear(4, 2))
    other = trainer.for_network(network)
    assert_close(other.embed_all(), network.embed(other.reader.batch(np.arange(400))))
    batches = other.node_batches(100)
    assert sorted(np.concatenate([next(batches).nodes for _ in range(4)])) == list(range(400))
    assert not trainer.reads_all_groups
    other.group_batches()
    assert trainer.reads_all_groups
