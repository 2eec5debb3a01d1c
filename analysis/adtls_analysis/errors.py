"""The error for results that cannot be read or compared."""


class AnalysisError(Exception):
    """Bad input to the analysis. The message is shown and the exit status is 2."""
