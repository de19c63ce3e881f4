"""Find and repair cycle slips in GNSS observations."""
