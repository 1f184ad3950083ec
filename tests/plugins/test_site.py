import pytest

from storebench.plugins.site import Access, Site
from storebench.results.spec import Spec


@pytest.mark.extended
def test_only_uploads_to_claimed_names_are_swept(s3_prefix, request):
    def leave_upload(name):
        s3_prefix.server.request("POST", f"{s3_prefix.name}/{name}", {"uploads": ""})

    access = Access(30)
    request.addfinalizer(access.close)
    site = Site(Spec(workload="w", model="m", ranks=1, storage=s3_prefix.url), access)
    leave_upload("written/theirs")
    leave_upload("read/theirs")
    site.area("read").read_claim()
    site.area("written").claim(pattern="ours-.*")
    leave_upload("written/ours-1")
    assert site.sweep() == 1
    assert len(s3_prefix.uploads()) == 2
