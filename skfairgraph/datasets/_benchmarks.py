"""The benchmark graphs of the fair-GNN literature, with their published splits."""

import random
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import loadmat
from sklearn.utils import Bunch

from .._graph import Graph
from .._graph.similarity import similarity_graph
from .._utils.params import check_values, one_of
from ._download import DataHome, RemoteFile

_GITHUB = "https://raw.githubusercontent.com/"
_NIFTY = _GITHUB + "chirag126/nifty/6c270c5ec736c5138d455609112cf6dfcc63dcca/dataset/"
_FAIRGNN = _GITHUB + "EnyanDai/FairGNN/13cdca7627d7779a2396299cdc8edd3a790db7cc/dataset/"
_GUIDE = _GITHUB + "weihaosong/GUIDE/f79d3b58b8d9430ab0e11e57fc391521b9b47220/dataset/"
_LINKX = _GITHUB + "CUAI/Non-Homophily-Large-Scale/82f8f05c5c3ec16bd5b505cc7ad62ab5e09051e6/data/"
_NETTACK = _GITHUB + "danielzuegner/nettack/da8ec64b2444233ffa1a29b18e8abdfda2015679/data/"
_FOLDERS = {
    "german": _NIFTY + "german/",
    "bail": _NIFTY + "bail/",
    "credit": _NIFTY + "credit/",
    "nba": _FAIRGNN + "NBA/",
    "pokec": _FAIRGNN + "pokec/",
    "income": _GUIDE + "income/",
    "facebook100": _LINKX + "facebook100/",
    "citations": _NETTACK,
}
_CHECKSUMS = {
    "bail/bail.csv": "11a7c62be2b7aed7cb069624789755d5f57acc8b69580564e2401b084e2d5faf",
    "citations/citeseer.npz": "36e9a5bbe84eaa0c3c6b226f8b27450bb79246a5df22c375b3bacddb856efa8e",
    "citations/cora.npz": "398a5c8f949a4f2a3c8fb248f777d2756c654de714762d6a18c04eaa19a96271",
    "credit/credit.csv": "5d7a93f25a09dd1648c78b5e0c6a883ca832ee88259d89dfe1062e8c848bfe5d",
    "facebook100/Amherst41.mat": "3108e4b2edb01be05c5a61147583a40e61012820fff7eebe621dd26018caaf00",
    "facebook100/Johns Hopkins55.mat": (
        "fc7243bf257155df03afbc397ab34b5f8eb8e75f40cd1603398e207a033ef50f"
    ),
    "german/german.csv": "49cc549b1ca3f1650e3bdcd8cfce62313c763abfbcbf785d32b07fb76ae078ca",
    "german/german_edges.txt": "404d107384e05a14ce9befe04a710d7df0a7492095569dc35ffb5d47742ee300",
    "income/income.csv": "eba651aa5919a361985a5971f59acdd95ff022254493a505f8b4fe74008deb82",
    "income/income_edges.txt": "4922cf9b602a0099a89dca6ad9186f39121d0d09859686900cdfaf1f6c8e1a8a",
    "nba/nba.csv": "fe295195cff01f20b785fe9de1e24062123cb146bdae080ce8b3ea8315d45b80",
    "nba/nba_relationship.txt": "14c73245e5d6b6457cce7504e2bb0ded6b81155e25bf0e7d23793df7c01b4873",
    "pokec/region_job.csv": "c50552a998e224f9ee214fff80c249fb5cf40bf9",
    "pokec/region_job_relationship.txt": "0b346e3a3d8f42b4eb489984cbc178f3988b0eeb",
    "pokec/region_job_2.csv": "7f836f487358af4f0cbbb2b1204e41810a45cc74",
    "pokec/region_job_2_relationship.txt": "d0a0833805331cffb09a03820e70066990f15c10",
}
_SPLIT_SEED = 20  # as published
_SCHOOLS = ("Amherst41", "Johns Hopkins55")
_PROFILE = ["status", "gender", "major", "minor", "dorm", "year", "high school"]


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
    table = pd.read_csv(_fetch("german/german.csv", data_home, download_if_missing))
    edges = np.loadtxt(_fetch("german/german_edges.txt", data_home, download_if_missing))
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
    table = pd.read_csv(_fetch("bail/bail.csv", data_home, download_if_missing))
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
    table = pd.read_csv(_fetch("credit/credit.csv", data_home, download_if_missing))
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
        _fetch("nba/nba.csv", data_home, download_if_missing),
        _fetch("nba/nba_relationship.txt", data_home, download_if_missing),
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
        _fetch(f"{stem}.csv", data_home, download_if_missing),
        _fetch(f"{stem}_relationship.txt", data_home, download_if_missing),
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
    table = pd.read_csv(_fetch("income/income.csv", data_home, download_if_missing))
    edges = np.loadtxt(_fetch("income/income_edges.txt", data_home, download_if_missing))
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
    content = loadmat(_fetch(f"facebook100/{school}.mat", data_home, download_if_missing))
    table = pd.DataFrame(content["local_info"], columns=_PROFILE, dtype="Int64")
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
    return _read_citations(_fetch("citations/cora.npz", data_home, download_if_missing))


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
    return _read_citations(_fetch("citations/citeseer.npz", data_home, download_if_missing))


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


def _fetch(path: str, data_home: DataHome, download_if_missing: bool) -> Path:
    folder, name = path.split("/")
    remote = RemoteFile(path, _FOLDERS[folder] + quote(name), _CHECKSUMS[path])
    return remote.fetch(data_home, download_if_missing)


def _split_by_class(graph: Graph, labels: Any, budget: int | None = None) -> Bunch:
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
