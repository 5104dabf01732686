"""Compiled loops: arrays in, arrays out. Nothing here is imported until it is needed."""
