"""hostfit gives pods the hardware on a node, and puts them only where it fits."""

__version__ = "0.1.0"
