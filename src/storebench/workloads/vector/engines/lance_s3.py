"""Points LanceDB's own S3 client at the server that storebench uses, with the same keys."""

from pathlib import Path
from urllib.parse import urlsplit

from storebench import Storage


def storage_options(storage: Storage) -> dict[str, str] | None:
    """Every option is given, or LanceDB would look up the rest, even at a metadata address.

    LanceDB cannot renew these keys, so temporary ones must outlast a phase.
    """
    if (access := storage.s3_access()) is None:
        return None
    is_by_path = bool(urlsplit(access.bucket_url).path)
    url = access.bucket_url.rpartition("/")[0] if is_by_path else access.bucket_url
    optional = {
        "aws_session_token": access.session_token,
        "proxy_ca_certificate": access.ca_bundle and Path(access.ca_bundle).read_text(),
    }
    return {
        "aws_endpoint": url,
        "aws_endpoint_url_s3": url,
        "aws_virtual_hosted_style_request": str(not is_by_path).lower(),
        "allow_http": str(url.startswith("http://")).lower(),
        "aws_region": access.region,
        "aws_access_key_id": access.access_key,
        "aws_secret_access_key": access.secret_key,
        # Only a proxy of its own makes the client ignore the proxy variables. This serves no host.
        "proxy_url": url,
        "proxy_excludes": "*,0.0.0.0/0,::/0",
        "client_retry_timeout": str(max(round(2 * access.timeout_s), 1)),
    } | {name: value for name, value in optional.items() if value}
