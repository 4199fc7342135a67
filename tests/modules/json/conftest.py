import pytest


@pytest.fixture
def client(rig):
    return rig.connect()
