"""Diagnosers saved in format 1, and all that their trees and limits were fitted on.

Such a file has no healthy sample to learn from again, so this package keeps its features as they
were. Nothing else may depend on it, and tests pin its values.
"""

from xbearing.diagnosis.format1.reading import Fitted1, read

__all__ = ["Fitted1", "read"]
