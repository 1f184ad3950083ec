"""How other tools write a place in an object store, and how storebench wants it."""

import re

from storebench.errors import InputError

_HOST = r"(?P<account>\w+)\.(?:\w+\.)?(?:blob|dfs)\.[\w.]+"
_GOOGLE = r"storage\.(?:googleapis|cloud\.google)\.com"
_REST = r"(?P<rest>/[^?#]*)?(?:[?#].*)?"
_FORMS = (
    ("az", rf"(?:az|azure|abfss?|wasbs?)://(?P<bucket>[\w-]+)@{_HOST}{_REST}"),
    ("az", rf"(?:az|azure|https?)://{_HOST}/(?P<bucket>[\w-]+){_REST}"),
    ("az", rf"(?:azure|abfss?|wasbs?)://(?P<bucket>[\w-]+){_REST}"),
    ("gs", rf"gcs://(?P<bucket>[\w.-]+){_REST}"),
    ("gs", rf"(?:gs|https?)://{_GOOGLE}/(?P<bucket>[\w.-]+){_REST}"),
    ("s3", rf"s3[an]://(?P<bucket>[\w.-]+){_REST}"),
    ("s3", rf"https?://(?P<bucket>[\w.-]+)\.s3([.-][\w.-]+)?\.amazonaws\.com{_REST}"),
    ("s3", rf"(?P<server>https?://[\w.:\[\]-]+)(?:/(?P<bucket>[\w.-]+))?{_REST}"),
)


def refuse_other_spelling(url: str) -> None:
    """The message leaves out the query, which may hold a signature."""
    for scheme, form in _FORMS:
        if found := re.fullmatch(form, url, re.IGNORECASE):
            parts, setting = found.groupdict(), ""
            if account := parts.get("account"):
                setting = f", and set AZURE_STORAGE_ACCOUNT_NAME={account.lower()}"
            elif server := parts.get("server"):
                setting = f", and set AWS_ENDPOINT_URL={server}"
            place = f"{parts['bucket'] or 'BUCKET'}{(parts['rest'] or '').rstrip('/')}"
            raise InputError(
                "storebench does not take a storage location in that form. "
                f"Write it as {scheme}://{place}{setting}."
            )
