from pathlib import Path

import pytest

from storebench.errors import InputError
from storebench.storage.backends import normalise_location, open_backend
from storebench.storage.storage import Storage

EXAMPLE = Path(__file__).parents[2] / "examples" / "vault_backend.py"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(source, scheme="vault"):
        (tmp_path / f"{tmp_path.name}.py").write_text(source)
        record = tmp_path / "vault-0.dist-info"
        record.mkdir()
        (record / "entry_points.txt").write_text(
            f"[storebench.backends]\n{scheme} = {tmp_path.name}:VaultBackend\n"
        )
        monkeypatch.syspath_prepend(tmp_path)

    return install


def test_the_example_back_end_works(install):
    install(EXAMPLE.read_text())
    storage = Storage(open_backend("vault://pool"))
    storage.write("a", b"abc")
    assert storage.read("a", 0, 3) == bytes(3)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_driver", "cannot be loaded: ModuleNotFoundError.*no_such_driver"),
        ("", "cannot be loaded: AttributeError"),
        ("class VaultBackend: pass", "cannot be loaded: TypeError"),
        ("def VaultBackend(location, **_): return object()", "lacks location, .*sweep"),
    ],
)
def test_a_broken_entry_point_is_named(install, source, message):
    install(source)
    with pytest.raises(InputError, match=f"vault:// .*:VaultBackend.* {message}"):
        open_backend("vault://pool")


@pytest.mark.parametrize(
    "url",
    [
        "gs://bucket/../x?project=p",
        "gs://storage.googleapis.com/bucket",
        "az://data@acct.dfs.core.windows.net/x",
        "abfss://data@acct.dfs.core.windows.net/x",
    ],
)
def test_a_users_back_end_for_a_cloud_wins_with_any_form_of_url(install, url):
    install(EXAMPLE.read_text(), url.partition(":")[0])
    backend = open_backend(url)
    assert (type(backend).__name__, backend.location) == ("VaultBackend", url)


ON_AZURE = "az://data/x, and set AZURE_STORAGE_ACCOUNT_NAME=acct."


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("az://acct.blob.core.windows.net/data/x", ON_AZURE),
        ("az://data@acct.dfs.core.windows.net/x", ON_AZURE),
        ("abfss://data@acct.dfs.core.windows.net/x/", ON_AZURE),
        ("wasbs://data@acct.blob.core.usgovcloudapi.net/x", ON_AZURE),
        ("https://Acct.blob.core.windows.net/data/x?sv=1", ON_AZURE),
        ("azure://data", "az://data."),
        ("gcs://my.data/x", "gs://my.data/x."),
        ("https://storage.googleapis.com/data/x", "gs://data/x."),
    ],
)
def test_another_tools_url_is_answered_with_ours(url, advice):
    with pytest.raises(InputError) as caught:
        normalise_location(url)
    assert str(caught.value).endswith(f"Write it as {advice}")
