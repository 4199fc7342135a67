"""`answer-as`: the server as a given Redis or Valkey."""

import pytest

from respstore.base.releases import Release, Since


@pytest.mark.parametrize(
    ("since", "having", "lacking"),
    [
        ("", "6.2 valkey-7.2", ""),
        ("7.2", "7.2 8.10 valkey-7.2", "6.2 7.0.15"),
        ("7.4", "7.4 8.0", "7.2 valkey-9.1"),
        ("8.4 valkey-8.1", "8.4 8.10 valkey-8.1 valkey-9", "8.2.9 valkey-8.0"),
        ("valkey-9.0", "valkey-9.1", "8.10 valkey-8.1"),
    ],
)
def test_which_releases_have_a_feature(since, having, lacking):
    names = having.split() + lacking.split()
    assert [name for name in names if Release(name).has(Since(since))] == having.split()


@pytest.mark.parametrize("name", ["6.0", "9", "valkey-7.0", "valkey", "7.x", "", "7.2.1.1"])
def test_an_unknown_release_is_refused(rig, name):
    assert "version" in str(rig.connect()("CONFIG", "SET", "answer-as", name))


def test_a_script_is_compared_with_other_releases(same_as):
    same_as("8.6 valkey-9.1", ["SET k v", "GET k", "NOSUCH k"])
