"""Kinds, names and quantities. Pure: no I/O and no clock."""
