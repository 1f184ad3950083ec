"""Writes the pages of the manual that come from the code. Run `python -m manual`."""
