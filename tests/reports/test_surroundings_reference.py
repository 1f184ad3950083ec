from fnmatch import fnmatch

from storebench.reports.surroundings import SETTINGS, surroundings_of
from storebench.results.reader import read_results


def test_the_reference_covers_every_setting_that_a_run_records(training_results):
    keys = surroundings_of(read_results([training_results]).runs[-1])
    patterns = " ".join(SETTINGS).split()
    assert "mount.type" in keys
    assert not [key for key in keys if not any(fnmatch(key, each) for each in patterns)]
