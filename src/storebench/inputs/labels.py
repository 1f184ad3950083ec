"""The user's own facts about a run."""

from storebench.errors import InputError
from storebench.inputs.credentials import refuse_credentials


def parse_label(text: str, origin: str) -> tuple[str, str]:
    refuse_credentials(text, origin)
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{origin} must be KEY=VALUE, not {text!r}. For example: firmware=4.2.")
    return key.strip(), value.strip()
