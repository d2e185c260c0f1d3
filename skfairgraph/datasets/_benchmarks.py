"""The benchmark graphs of the fair-GNN literature, with their published splits."""

import random
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import loadmat
from sklearn.utils import Bunch

from .._graph import Graph
from .._graph.similarity import similarity_graph
from .._utils.params import check_values, one_of
from ._download import DataHome
from ._files import fetch

_SPLIT_SEED = 20  # as published
_SCHOOLS = ("Amherst41", "Johns Hopkins55")
_FACEBOOK_COLUMNS = ["status", "gender", "major", "minor", "dorm", "year", "high school"]


def fetch_german(*, data_home: DataHome = None, download_if_missing: bool = True) -> Bunch:
    """German: 1,000 bank clients, labelled good (1) or bad customers; s is 1 for women.

    From Agarwal, Lakkaraju and Zitnik (2021), MIT licence. s is also the column ``Gender``.

    Parameters
    ----------
    data_home : path, default=None
        Where the files are kept; see :func:`get_data_home`.
    download_if_missing : bool, default=True
        If false, a missing file is an error.

    Returns
    -------
    Bunch
        ``graph`` is a view of the labelled nodes and ``target`` their labels. ``train``, ``val``
        and ``test`` are the published split, as positions in ``graph``.

    Examples
    --------
    >>> from skfairgraph.datasets import fetch_german
    >>> fetch_german().graph
    Graph(1,000 nodes, 27 features, 21,742 edges, 2 groups)
    """
    table = pd.read_csv(fetch("german/german.csv", data_home, download_if_missing))
    edges = np.loadtxt(fetch("german/german_edges.txt", data_home, download_if_missing))
    X = table.drop(columns=["GoodCustomer", "OtherLoansAtStore", "PurposeOfLoan"])
    X["Gender"] = (X["Gender"] == "Female").astype(int)
    return _split_by_class(Graph(X, edges, X["Gender"]), table["GoodCustomer"] == 1, budget=100)


def fetch_bail(
    *, drop_time: bool = False, data_home: DataHome = None, download_if_missing: bool = True
) -> Bunch:
    """Bail: 18,876 released prisoners, labelled 1 if they returned; s is 1 for white people.

    From Agarwal, Lakkaraju and Zitnik (2021), MIT licence. s is also the column ``WHITE``.
    The column ``TIME``, the time until the return, gives the label away for 99.4 % of the rows.
    Every published result includes it.

    Parameters
    ----------
    drop_time : bool, default=False
        Leave ``TIME`` out of the features, and out of the similarity that makes the edges.
    data_home, download_if_missing
        As for :func:`fetch_german`.

    Returns
    -------
    Bunch
        As for :func:`fetch_german`.

    Examples
    --------
    >>> from skfairgraph.datasets import fetch_bail
    >>> fetch_bail().graph
    Graph(18,876 nodes, 18 features, 311,870 edges, 2 groups)
    """
    table = pd.read_csv(fetch("bail/bail.csv", data_home, download_if_missing))
    X = table.drop(columns=["RECID", "TIME"] if drop_time else ["RECID"])
    graph = Graph(X, similarity_graph(X, 0.6), X["WHITE"])
    return _split_by_class(graph, table["RECID"], budget=100)


def fetch_credit(*, data_home: DataHome = None, download_if_missing: bool = True) -> Bunch:
    """Credit: 30,000 card holders, labelled 1 if they did not default; s is their age group.

    From Agarwal, Lakkaraju and Zitnik (2021), MIT licence. s is also the column ``Age``. The
    published similarity rule gives 137,377 edges; the FairEST paper's graph has 1.4 million,
    and could not be rebuilt.

    Parameters
    ----------
    data_home, download_if_missing
        As for :func:`fetch_german`.

    Returns
    -------
    Bunch
        As for :func:`fetch_german`.

    Examples
    --------
    >>> from skfairgraph.datasets import fetch_credit
    >>> fetch_credit().graph
    Graph(30,000 nodes, 13 features, 137,377 edges, 2 groups)
    """
    table = pd.read_csv(fetch("credit/credit.csv", data_home, download_if_missing))
    X = table.drop(columns=["NoDefaultNextMonth", "Single"])
    graph = Graph(X, similarity_graph(X, 0.7), X["Age"])
    return _split_by_class(graph, table["NoDefaultNextMonth"], budget=6000)


def fetch_nba(*, data_home: DataHome = None, download_if_missing: bool = True) -> Bunch:
    """NBA: 403 players, 313 labelled by salary (1 above the median); s is their ``country``.

    From Dai and Wang (2021), who state no licence. s is not a column of X.

    Parameters
    ----------
    data_home, download_if_missing
        As for :func:`fetch_german`.

    Returns
    -------
    Bunch
        As for :func:`fetch_german`; ``graph.whole`` has the unlabelled players too.

    Examples
    --------
    >>> from skfairgraph.datasets import fetch_nba
    >>> fetch_nba().graph
    Graph(313 of 403 nodes, 95 features, 10,621 edges, 2 groups)
    """
    return _read_social_network(
        fetch("nba/nba.csv", data_home, download_if_missing),
        fetch("nba/nba_relationship.txt", data_home, download_if_missing),
        label="SALARY",
        sensitive="country",
        cuts=(0.2, 0.55),
    )


def fetch_pokec(
    region: str = "z", *, data_home: DataHome = None, download_if_missing: bool = True
) -> Bunch:
    """Pokec: about 67,000 users of a social network, labelled by field of work; s is the region.

    From Dai and Wang (2021), who sampled the SNAP Pokec graph. s is not a column of X. This
    loader is tested on a made-up file of the same form, and has not been run on the real one.

    Parameters
    ----------
    region : {"z", "n"}, default="z"
        Which of the two samples.
    data_home, download_if_missing
        As for :func:`fetch_german`.

    Returns
    -------
    Bunch
        As for :func:`fetch_german`; ``graph.whole`` has the unlabelled users too.

    Examples
    --------
    >>> from skfairgraph.datasets import fetch_pokec
    >>> pokec = fetch_pokec("n")  # doctest: +SKIP
    """
    check_values("fetch_pokec", {"region": one_of("z", "n")}, {"region": region})
    stem = "pokec/region_job" if region == "z" else "pokec/region_job_2"
    return _read_social_network(
        fetch(f"{stem}.csv", data_home, download_if_missing),
        fetch(f"{stem}_relationship.txt", data_home, download_if_missing),
        label="I_am_working_in_field",
        sensitive="region",
        cuts=(0.1, 0.2),
    )


def fetch_income(
    sensitive: str = "race", *, data_home: DataHome = None, download_if_missing: bool = True
) -> Bunch:
    """Income: 14,821 people of the Adult census table, labelled 1 if they earn over $50,000.

    From Song, Dong, Liu and Li (2022), MIT licence. The edges link similar people, and the
    categories are coded as numbers. s is not a column of X.

    Parameters
    ----------
    sensitive : {"race", "sex"}, default="race"
        Which attribute is s. The other stays in X.
    data_home, download_if_missing
        As for :func:`fetch_german`.

    Returns
    -------
    Bunch
        As for :func:`fetch_german`. There is no published split: ``train`` is half of each
        class, and ``val`` and ``test`` are a quarter each.

    Examples
    --------
    >>> from skfairgraph.datasets import fetch_income
    >>> fetch_income().graph
    Graph(14,821 nodes, 13 features, 42,831 edges, 2 groups)
    """
    check_values("fetch_income", {"sensitive": one_of("race", "sex")}, {"sensitive": sensitive})
    table = pd.read_csv(fetch("income/income.csv", data_home, download_if_missing))
    edges = np.loadtxt(fetch("income/income_edges.txt", data_home, download_if_missing))
    graph = Graph(table.drop(columns=["income", sensitive]), edges, table[sensitive].astype(int))
    return _split_by_class(graph, table["income"])


def fetch_facebook100(
    school: str = "Amherst41", *, data_home: DataHome = None, download_if_missing: bool = True
) -> Bunch:
    """Facebook100: the friendships at a college, labelled by class year; s is the gender.

    From Traud, Mucha and Porter (2012), as published by Lim et al. (2021). X has indicators of
    status, major and dorm, and the links carry most of the signal.

    Parameters
    ----------
    school : {"Amherst41", "Johns Hopkins55"}, default="Amherst41"
        Which graph.
    data_home, download_if_missing
        As for :func:`fetch_german`.

    Returns
    -------
    Bunch
        As for :func:`fetch_income`. ``graph`` has the people of the years 2004 to 2009 whose
        gender is known, and ``graph.whole`` the others too.

    Examples
    --------
    >>> from skfairgraph.datasets import fetch_facebook100
    >>> fetch_facebook100().graph
    Graph(1,853 of 2,235 nodes, 68 features, 90,954 edges, 2 groups)
    """
    check_values("fetch_facebook100", {"school": one_of(*_SCHOOLS)}, {"school": school})
    content = loadmat(fetch(f"facebook100/{school}.mat", data_home, download_if_missing))
    table = pd.DataFrame(content["local_info"], columns=_FACEBOOK_COLUMNS, dtype="Int64")
    table = table.mask(table == 0)  # unknown
    X = pd.get_dummies(table[["status", "major", "dorm"]].astype("category"), dtype=np.float32)
    people = table[table["year"].isin(range(2004, 2010)) & table["gender"].notna()]
    graph = Graph(X, content["A"], table["gender"])
    return _split_by_class(graph[people.index.to_numpy()], people["year"])


def fetch_cora(*, data_home: DataHome = None, download_if_missing: bool = True) -> Bunch:
    """Cora: 2,708 papers and their citations, for link prediction; s is the paper's topic.

    From Sen et al. (2008), as published by Zügner, Akbarnejad and Günnemann (2018), MIT licence.
    X is sparse, and says which words a paper has.

    Parameters
    ----------
    data_home, download_if_missing
        As for :func:`fetch_german`.

    Returns
    -------
    Bunch
        The ``graph``, and the topics again as ``target``. There is no split of the nodes:
        :meth:`NodePairs.sample <skfairgraph.NodePairs.sample>` gives the pairs to split.

    Examples
    --------
    >>> from skfairgraph.datasets import fetch_cora
    >>> fetch_cora().graph
    Graph(2,708 nodes, 1,433 features, 5,278 edges, 7 groups)
    """
    return _read_citations(fetch("citations/cora.npz", data_home, download_if_missing))


def fetch_citeseer(*, data_home: DataHome = None, download_if_missing: bool = True) -> Bunch:
    """Citeseer: 3,312 papers and their citations, for link prediction; s is the paper's topic.

    Its source and form are those of :func:`fetch_cora`.

    Parameters
    ----------
    data_home, download_if_missing
        As for :func:`fetch_german`.

    Returns
    -------
    Bunch
        As for :func:`fetch_cora`.

    Examples
    --------
    >>> from skfairgraph.datasets import fetch_citeseer
    >>> fetch_citeseer().graph
    Graph(3,312 nodes, 3,703 features, 4,536 edges, 6 groups)
    """
    return _read_citations(fetch("citations/citeseer.npz", data_home, download_if_missing))


def _read_citations(path: Path) -> Bunch:
    with np.load(path) as content:
        X, A = (
            sparse.csr_array(
                tuple(content[f"{name}_{part}"] for part in ("data", "indices", "indptr")),
                content[f"{name}_shape"],
            )
            for name in ("attr", "adj")
        )
        topics = content["labels"].astype(int)
    return Bunch(graph=Graph(X, A, topics), target=topics)


def _split_by_class(graph: Graph, labels: Any, budget: int | None = None) -> Bunch:
    """NIFTY's split of each class into a half and two quarters, with ``budget`` training labels."""
    target = np.array(labels, dtype=int)
    shuffler = random.Random(_SPLIT_SEED)
    train, val, test = [], [], []
    for label in np.unique(target):
        members = np.flatnonzero(target == label).tolist()
        shuffler.shuffle(members)
        half, three_quarters = len(members) // 2, 3 * len(members) // 4
        train += members[: half if budget is None else min(half, budget // 2)]
        val += members[half:three_quarters]
        test += members[three_quarters:]
    return Bunch(
        graph=graph, target=target, train=np.array(train), val=np.array(val), test=np.array(test)
    )


def _read_social_network(
    nodes: Path, edges: Path, *, label: str, sensitive: str, cuts: tuple[float, float]
) -> Bunch:
    """FairGNN's files. ``cuts`` are the shares of the labels at which train and val end."""
    table = pd.read_csv(nodes, index_col="user_id")
    links = pd.read_csv(edges, sep=r"\s+", names=["source", "target"])
    graph = Graph(table.drop(columns=[label, sensitive]), links, table[sensitive])
    labels = table[label].to_numpy()
    labelled = np.flatnonzero(labels >= 0)
    order = list(range(len(labelled)))
    random.Random(_SPLIT_SEED).shuffle(order)
    train, val, test = np.split(np.array(order), [int(cut * len(order)) for cut in cuts])
    target = (labels[labelled] > 0).astype(int)
    return Bunch(graph=graph[labelled], target=target, train=train, val=val, test=test)
