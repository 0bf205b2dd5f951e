"""The checks behind the chapters' exercises."""

from whygrad.exercises.checking import check

__all__ = ["check"]
