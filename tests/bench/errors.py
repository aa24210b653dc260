"""The failure that ends a benchmark run with a message instead of a traceback."""


class BenchError(Exception):
    """A program failed, is missing, or gave a wrong answer."""
