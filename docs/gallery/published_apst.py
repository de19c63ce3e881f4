"""APST on unscaled snapshots, as printed and with an added orthonormalisation. The library has neither: both fail."""

import numpy as np

from noisespace.core import grassmann

REGULARIZATION = 1e-3


def follow(snapshots, rank, marks, *, gain, window, orthonormalize):
    """Track real snapshots of shape (..., time, channel). The settings broadcast against the leading axes.

    Returns:
        Orthonormal bases after each mark, shape (..., mark, channel, rank).
    """
    gain, window, orthonormalize = (np.asarray(setting)[..., None, None] for setting in (gain, window, orthonormalize))
    longest, identity, wanted = window.max(), np.eye(rank), set(marks.tolist())
    in_window = np.arange(longest, 0, -1)[:, None] <= window
    basis, bases = np.eye(snapshots.shape[-1], rank), []
    for count in range(longest, marks[-1] + 1):
        recent = snapshots[..., count - longest : count, :] * in_window
        image = recent.mT @ (recent @ basis)
        echo = recent @ image
        move = np.linalg.solve(echo.mT @ echo + REGULARIZATION * identity, window * identity - basis.mT @ image)
        basis = basis + gain * recent.mT @ (echo @ move)
        basis = np.where(orthonormalize, np.linalg.qr(basis).Q, basis)
        if count in wanted:
            bases.append(basis)
    return grassmann.orthonormal(np.stack(bases, axis=-3))
