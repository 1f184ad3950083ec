"""Names that are not UTF-8. Linux allows them, and neither JSON nor a report can hold one."""

from typing import Any

import msgspec

from storebench.errors import InputError


def escaped(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def require_utf8(text: str, what: str) -> None:
    if escaped(text) != text:
        raise InputError(
            f"{what}, {escaped(text)}, is not UTF-8, so it cannot be recorded or sent to ranks. "
            "Rename it, or choose another."
        )


def readable_json(document: object, indent: int) -> str:
    """For a report, which may quote the path of any file that it read."""

    def each_escaped(value: Any) -> Any:
        if isinstance(value, dict):
            return {each_escaped(key): each_escaped(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [each_escaped(item) for item in value]
        return escaped(value) if isinstance(value, str) else value

    data = msgspec.json.encode(each_escaped(msgspec.to_builtins(document)))
    return msgspec.json.format(data, indent=indent).decode()
