"""Small files that ship with noisespace."""
