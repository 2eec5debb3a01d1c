"""The one error that the command line shows without a traceback."""


class BenchError(Exception):
    """A wrong call, bad input or a broken lab. The message is shown and the exit status is 2."""
