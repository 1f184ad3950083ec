"""The KEY=VALUE that an option takes."""

from storebench.errors import InputError
from storebench.inputs.credentials import refuse_credentials


def parse_assignment(text: str, origin: str, example: str) -> tuple[str, str]:
    refuse_credentials(text, origin)
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{origin} must be KEY=VALUE, not {text!r}. For example: {example}.")
    return key.strip(), value.strip()
