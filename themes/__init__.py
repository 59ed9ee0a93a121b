"""Colour themes: the TOML files beside this module, and the user's own."""

from .loader import DEFAULT, ThemeError, find, load

__all__ = ["DEFAULT", "ThemeError", "find", "load"]
