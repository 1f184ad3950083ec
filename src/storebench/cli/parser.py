"""The parser of every command line."""

import argparse
from typing import NoReturn

from storebench.inputs.credentials import redact


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse echoes the arguments that it does not know, and they may hold a credential."""
        super().error(redact(message))
