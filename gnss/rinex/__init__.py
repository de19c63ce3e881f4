"""Read RINEX observation files, and patch them."""
