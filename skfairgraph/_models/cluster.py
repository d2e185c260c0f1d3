"""joblib's Dask backend, made to survive the death of a worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config
from joblib.parallel import get_active_backend

from .._graph import Graph


@contextmanager
def on_cluster(G: Graph, client: Any = None) -> Iterator[None]:
    """Run the searches inside this context on a Dask cluster.

    ``joblib.parallel_config(backend="dask")`` works too, but it keeps a task's large arguments
    on one worker, and the search fails if that worker dies. Here the scheduler holds the graph,
    each worker fetches it once, and a lost task is simply run again.

    Parameters
    ----------
    G : Graph
        The very object that the search is fitted on.
    client : distributed.Client, default=None
        By default, the current one.

    Returns
    -------
    context manager

    Examples
    --------
    >>> from distributed import Client
    >>> from sklearn.model_selection import cross_val_score
    >>> from skfairgraph import FairGNNClassifier, on_cluster
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(400, random_state=0)
    >>> with Client(n_workers=1, host="127.0.0.1", dashboard_address=None), on_cluster(G):
    ...     scores = cross_val_score(FairGNNClassifier(), G, y, cv=2, n_jobs=-1)
    >>> len(scores)
    2
    """
    from joblib._dask import DaskDistributedBackend  # private; the cluster tests guard this use

    class Backend(DaskDistributedBackend):
        skfairgraph_graph = G

        def start_call(self) -> None:
            super().start_call()
            self.call_data_futures: Any = None  # so other arguments go with their tasks

        def stop_call(self) -> None:
            self.call_data_futures = {}
            super().stop_call()

    backend = Backend(client=client)
    client = backend.client
    # A task's result can be computed again, and scattered data cannot.
    graph = client.submit(_same, G, pure=False)
    backend.data_futures = {id(G): graph}
    # Dask drops the copies of a result beyond one for each task that waits for it. These tasks ask
    # for a resource that no worker has, so they wait until the end and the workers keep theirs.
    options = {"resources": {"skfairgraph-placeholder": 1}, "pure": False}
    placeholders = [client.submit(_same, graph, **options) for _ in client.nthreads()]
    try:
        with parallel_config(backend):
            yield
    finally:
        client.cancel([*placeholders, graph])


def _same(G: Graph) -> Graph:
    return G


@contextmanager
def on_active_cluster(G: Graph) -> Iterator[Graph]:
    """Where joblib's backend is Dask, each worker gets G's whole graph once.

    It yields a view of that graph, which tasks must take as an argument of its own.
    """
    backend, _ = get_active_backend()
    held = getattr(backend, "skfairgraph_graph", None)
    if held is not None and held.data is G.data and held.observed.data is G.observed.data:
        yield held
    elif "DaskDistributedBackend" in (each.__name__ for each in type(backend).__mro__):
        with on_cluster(G, backend.client):
            yield G
    else:
        yield G
