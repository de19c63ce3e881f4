"""Keep a tracker one block behind, since it can learn a loud fault within the block that should reveal it."""

from ..core.arrays import Array, Floats
from ..core.subspace import Model, Subspace


class Lagging:
    """Predict each block with the model's fit to the block before, made without the elements flagged there."""

    def __init__(self, model: Model) -> None:
        self._model, self._n_blocks = model, 0

    def fit(self, block: Array, weights: Floats) -> Subspace:
        if self._n_blocks == 0:
            self._subspace = self._model.fit(block.copy(), weights)
        elif self._n_blocks == 1:
            self._subspace = self._model.refit(self._weights)
        else:
            self._subspace = self._model.fit(self._block, self._weights)
        self._block: Array = block.copy()
        self._n_blocks += 1
        return self.refit(weights)

    def refit(self, weights: Floats) -> Subspace:
        self._weights: Floats = weights.copy()
        return self._subspace
