"""Checks of the sources and the manual themselves."""
