"""What the variables of Azure's tools say about a storage account."""

import re
from base64 import b64decode
from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

from msgspec import Struct

from storebench.errors import InputError
from storebench.storage.objects.account import Secrets, is_within, setting
from storebench.storage.objects.location import Location, check_endpoint

DOMAINS = r".+\.(core\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)|storage\.azure\.net)"

_CONNECTION = "AZURE_STORAGE_CONNECTION_STRING"
_VARIABLES = {
    "accountname": ("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"),
    "accountkey": (
        *("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"),
        *("AZURE_STORAGE_ACCESS_KEY", "AZURE_STORAGE_MASTER_KEY"),
    ),
    "sharedaccesssignature": ("AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY"),
    "token": ("AZURE_STORAGE_TOKEN",),
    "blobendpoint": ("AZURE_STORAGE_ENDPOINT", "AZURE_STORAGE_SERVICE_ENDPOINT"),
    "usedevelopmentstorage": ("AZURE_STORAGE_USE_EMULATOR",),
}
"""The variables that stand for each field of a connection string."""
_EMULATOR_KEY = (
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)
"""No secret: Microsoft publishes it as the key of every Azurite."""
_QUOTES = "\"' "
"""The Azure CLI prints its values in quotes, and an environment file keeps them."""


class AzureSettings(Struct, frozen=True):
    name: str
    endpoint: str
    secrets: Secrets
    """A kind, named as obstore names it, and a value. Empty if an identity must be found."""

    def __repr__(self) -> str:
        return f"AzureSettings({self.name!r}, {self.endpoint!r})"


def azure_settings(place: Location, rank: int) -> AzureSettings:
    given = _given()
    source = f"AZURE_STORAGE_ENDPOINT or {_CONNECTION}"
    endpoint = place.endpoint_of(rank)
    if not endpoint and "blobendpoint" in given:
        endpoint = check_endpoint(given["blobendpoint"], source)
    name = given.get("accountname") or _name_in(endpoint or "")
    if not re.fullmatch(r"[a-z0-9]+", name):
        raise InputError(
            f"{place.url} needs the name of its storage account, in small letters and digits. "
            f"Set AZURE_STORAGE_ACCOUNT_NAME, or {_CONNECTION} in quotes, on every host."
        )
    if not endpoint:
        scheme = given.get("defaultendpointsprotocol", "https")
        suffix = given.get("endpointsuffix", "core.windows.net")
        endpoint = check_endpoint(f"{scheme}://{name}.blob.{suffix}", source)
    if is_within(endpoint, DOMAINS):  # Data Lake's address of an account speaks another API.
        endpoint = endpoint.replace(".dfs.", ".blob.", 1)
    return AzureSettings(name, endpoint, _secrets(given))


def _given() -> dict[str, str]:
    """The fields of a connection string, in small letters. Without one, the variables fill them."""
    fields = {field: setting(*variables) or "" for field, variables in _VARIABLES.items()}
    if text := setting(_CONNECTION):
        pairs = (field.partition("=") for field in text.strip(_QUOTES).split(";"))
        written = {key.strip().lower(): value.strip() for key, _, value in pairs}
        fields = {"blobendpoint": fields["blobendpoint"]} | written
    found = {key: bare for key, value in fields.items() if (bare := value.strip(_QUOTES))}
    if found.get("usedevelopmentstorage", "").lower() in ("true", "1"):
        server = setting("AZURITE_BLOB_STORAGE_URL") or "http://127.0.0.1:10000"
        name = found.setdefault("accountname", "devstoreaccount1")
        found.setdefault("accountkey", _EMULATOR_KEY)
        found.setdefault("blobendpoint", f"{server.rstrip('/')}/{name}")
    return found


def _name_in(endpoint: str) -> str:
    """Azure has the account at the start of the host's name, and an emulator in the path."""
    parts = urlsplit(endpoint)
    host = re.match(r"(\w+)\.(.+\.)?(blob|dfs)\.", parts.netloc)
    return host[1] if host else parts.path.strip("/")


def _secrets(given: dict[str, str]) -> Secrets:
    if key := given.get("accountkey"):
        with suppress(ValueError):
            b64decode(key, validate=True)
            return "access_key", key
        raise InputError(
            "The key of the Azure storage account is not Base64. "
            f"Copy it again, whole, into AZURE_STORAGE_ACCOUNT_KEY or {_CONNECTION}."
        )
    if text := given.get("sharedaccesssignature"):
        return "sas_token", _sas(text)
    return ("token", given["token"]) if "token" in given else ()


def _sas(text: str) -> str:
    """Encoded once, whether or not it was. A bare plus sign would reach Azure as a space."""
    pairs = (field.partition("=") for field in text.rpartition("?")[2].split("&") if field)
    fields = {name: quote(unquote(value), safe="", errors="replace") for name, _, value in pairs}
    if not fields.get("sig") or not all(map(str.isalnum, fields)):
        raise InputError(
            "The Azure SAS is not whole. A shell cuts it at the first &, "
            f"so put it in quotes in AZURE_STORAGE_SAS_TOKEN or {_CONNECTION}."
        )
    return "&".join(f"{name}={value}" for name, value in fields.items())
