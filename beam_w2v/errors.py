"""The one error type for faults in a user's settings or data."""


class Word2VecError(ValueError):
    """Its message is one line that names the cause; the command line prints it without a traceback."""
