import pytest


@pytest.fixture
def same_as_search(same_as):
    """Compares with RediSearch 8.0.2. To record, REFERENCE_SERVERS must name a Redis with it."""
    same_as.edition = "-full"
    return lambda script: same_as("8.0", script)
