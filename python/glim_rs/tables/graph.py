"""Graphs over the rows of a table."""

from typing import Any

import numpy as np

from glim_rs.errors import GlimError, named

_SHAPES = "a square SciPy sparse matrix, or an array of edges with two row numbers each"


def mixing_matrix(graph: Any, nodes: int) -> Any:
    """`W` in compressed columns: row `i` averages node `i` and the nodes that it listens to.

    A sparse matrix is taken as it is, with 1 for a node without a weight of its own. An edge in a
    list goes both ways, and counts once.
    """
    from scipy import sparse

    if graph is None:
        raise GlimError(f"Network needs a graph: {named('Network(graph)', '--graph EDGES')}.")
    if sparse.issparse(graph):
        links = sparse.csr_array(graph, dtype=np.float64)
        if links.shape != (nodes, nodes):
            raise GlimError(f"The graph has shape {links.shape}, but the table {nodes:,} rows.")
        if not ((links.data >= 0) & (links.data < 1e100)).all():
            raise GlimError("The graph's weights must be finite and not negative.")
    else:
        edges = np.asarray(graph)
        edges = edges if edges.size else np.zeros((0, 2), dtype=int)
        if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
            raise GlimError(f"graph must be {_SHAPES}.")
        outside = (edges < 0) | (edges >= nodes)
        if outside.any():
            raise GlimError(
                f"The graph names node {edges[outside][0]}, but the table's rows are 0 to "
                f"{nodes - 1:,}."
            )
        ends = (edges.ravel(), edges[:, ::-1].ravel())
        links = sparse.csr_array((np.ones(edges.size), ends), shape=(nodes, nodes))
        links.data[:] = 1
    links = links + sparse.diags_array((links.diagonal() == 0).astype(np.float64))
    links.data /= np.repeat(links.sum(axis=1), np.diff(links.indptr))
    return links.tocsc()
