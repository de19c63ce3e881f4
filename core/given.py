"""The model of a subspace that is known."""

from .arrays import Array
from .lowrank import LowRank


class GivenBasis(LowRank):
    """Keep to a basis of shape (n_channels, rank), and learn only the noise and any trends."""

    def __init__(self, basis: Array, *, regressors: Array | None = None) -> None:
        super().__init__(basis.shape[1], known_basis=basis, regressors=regressors)
