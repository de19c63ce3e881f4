"""What a model of the signal subspace is, and the simplest one."""

from dataclasses import dataclass
from typing import Protocol

from .arrays import Array, Floats


@dataclass(frozen=True)
class Subspace:
    """A fit to one block: ``block[t] = offset[t] + basis @ coordinates[t] + noise``.

    Attributes:
        basis: Shape (n_channels, rank), of the block's dtype. The columns need not be orthonormal.
        noise_variance: Of an entry with weight 1: one positive number, or one per channel.
        offset: What known regressors explain, shape (time, channel), or None.
        own_leverage: The variance that a channel's own fitted parameters add to each of its entries, in units of
            its noise variance, shape (time, channel). None if no single entry can pull the fit.
        snapshot_scale: The factor on the noise variance of each snapshot, shape (time,). None if it is 1.
    """

    basis: Array
    noise_variance: float | Floats
    offset: Array | None = None
    own_leverage: Floats | None = None
    snapshot_scale: Floats | None = None

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])


class Model(Protocol):
    """Follows a subspace from block to block.

    Blocks and weights have shape (time, channel). Weight 0 means missing, and such an entry may be NaN.
    """

    def fit(self, block: Array, weights: Floats) -> Subspace:
        """Move on to a new block."""

    def refit(self, weights: Floats) -> Subspace:
        """Fit the latest block again with other weights, in place of its earlier fit."""
