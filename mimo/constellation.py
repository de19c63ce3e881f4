"""A Grassmannian link: the data is the subspace that a few snapshots span, so the receiver needs no channel."""

from functools import cache

import numpy as np

from ..core.arrays import Array, Integers
from ..core.grassmann import adjoint, standard_normal

N_WORDS = 256
_CANDIDATES = 4096


@cache
def codebook(n_streams: int) -> Array:
    """Return 256 words of shape (snapshot, stream) with orthonormal columns, packed greedily by chordal distance."""
    length = max(4, 2 * n_streams)
    candidates = np.linalg.qr(standard_normal(np.random.default_rng(0), (_CANDIDATES, length, n_streams))).Q
    projectors = _outer_products(candidates)
    chosen, closeness = [0], np.zeros(_CANDIDATES)
    while len(chosen) < N_WORDS:
        closeness = np.maximum(closeness, projectors @ projectors[chosen[-1]])
        chosen.append(int(np.argmin(closeness)))
    return candidates[chosen]


def modulate(words: Integers, n_streams: int) -> Array:
    """Return the symbols of these words, shape (snapshot, stream), with unit mean power in each stream."""
    book = codebook(n_streams)
    symbols: Array = np.sqrt(book.shape[1]) * book[words].reshape(-1, n_streams)
    return symbols


def demodulate(snapshots: Array, n_streams: int) -> Integers:
    """Return for each whole word in (snapshot, element) the one whose subspace holds the most energy."""
    book = codebook(n_streams)
    length = book.shape[1]
    received = snapshots[: len(snapshots) // length * length].reshape(-1, length, snapshots.shape[1])
    words: Integers = np.argmax(_outer_products(received) @ _outer_products(book).T, axis=1)
    return words


def _outer_products(matrices: Array) -> Array:
    """Return each ``M M^H`` as a real vector, so that a dot product of two is the trace of their product."""
    products: Array = (matrices @ adjoint(matrices)).astype(np.complex128)
    return products.reshape(len(matrices), matrices.shape[1] ** 2).view(np.float64)
