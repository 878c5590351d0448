"""A helper for passing arrays to kernels."""

import numpy as np


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view. numba compiles once for such arrays and once for the rest; this keeps it to one."""
    view = array.view()
    view.flags.writeable = False
    return view
