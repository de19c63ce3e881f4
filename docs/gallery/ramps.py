"""The thesis's first model: the 49 differences of a noisy ramp with sparse steps."""

import numpy as np

SIZE, SLOPE = 49, 1.0


def draw(rng, noise_variance, jump_size, jump_chance):
    """Return the differences and their true jumps."""
    jumps = jump_size * rng.choice([-1, 0, 1], SIZE, p=[jump_chance / 2, 1 - jump_chance, jump_chance / 2])
    return SLOPE + jumps + np.diff(rng.normal(scale=noise_variance**0.5, size=SIZE + 1)), jumps
