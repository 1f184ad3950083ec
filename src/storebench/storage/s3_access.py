"""What a library needs to reach the bucket under test with a client of its own."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class S3Access:
    """What a library's own client needs to reach the bucket under test.

    Do not return the keys from a rank or put them in `ranks.facts`, which is saved with the run.
    """

    bucket_url: str
    """The bucket at this rank's endpoint.

    Its name is the URL's path, or a part of its host name.
    """
    region: str
    """The bucket's region."""
    access_key: str = field(repr=False)
    """The id of the current access key."""
    secret_key: str = field(repr=False)
    """The secret of that key."""
    session_token: str | None = field(repr=False)
    """The token that comes with temporary keys."""
    ca_bundle: str | None
    """The file of certificates to trust, if one was set."""
    timeout_s: float
    """How long one request may take."""
