"""The algorithm, in NumPy and numba. Nothing here knows of Beam or of files."""
