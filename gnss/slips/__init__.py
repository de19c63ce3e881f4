"""Find the steps in carrier phase, and their exact size where it can be proven."""
