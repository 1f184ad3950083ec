"""Tokens for Azure Storage from a service principal, a workload or managed identity, or a login."""

import errno
import logging
import re

from azure.core.exceptions import ClientAuthenticationError
from azure.identity import DefaultAzureCredential

from storebench.storage.faults import Refusal
from storebench.storage.objects.account import give_keys
from storebench.storage.objects.location import Location
from storebench.storage.objects.tokens import Issuer, Token

_SCOPE = "https://storage.azure.com/.default"


def find_issuer(place: Location, may_ask_machine: bool) -> Issuer:
    # Or it would print what each of its sources answered.
    logging.getLogger("azure.identity").setLevel(logging.CRITICAL)
    # Even False would overrule the user's choice in AZURE_TOKEN_CREDENTIALS.
    options = {} if may_ask_machine else {"exclude_managed_identity_credential": True}
    identity = DefaultAzureCredential(**options)

    def issue() -> Token:
        try:
            token = identity.get_token(_SCOPE)
        except ClientAuthenticationError as error:
            code = re.search(r"AADSTS\d{4,8}", str(error))  # The rest may quote a secret.
        else:
            return Token(token.token, token.expires_on)
        cause = "no credentials were found that Azure gives a token for"
        if code:
            cause = f"Microsoft Entra ID rejects the credentials ({code[0]})"
        raise Refusal(errno.EACCES, cause, f"{give_keys(place)} Or run `az login` there.")

    return issue
