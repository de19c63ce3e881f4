"""What is known about a step, as bits."""

MARKED = 1  # The receiver set bit 0.
GAP = 2  # The signal was missing before it.
HALVES = 4  # It may hold half cycles.
RESTART = 8
TOO_LONG = 16  # Its gap is longer than the user allows.
STRANDED = 32  # A cycle could hide in what the other satellites predict.
NOISY = 64  # Or in the differences of its own signals.
EXAMINED = 128  # It needs a verdict, or has one.
PENDING = 256  # Its verdict is missing, or its neighbours have changed since.
OPEN = 512  # It may hold a slip of unknown size, so it must not predict others.
DOUBT = 1024  # The verdict is a flag.

ANNOUNCED = MARKED | GAP
WEAK = STRANDED | NOISY
