"""Fixtures for the administrative commands."""

import pytest

from tests.support.rig import Rig


@pytest.fixture
def debugged():
    return Rig(enable_debug_command="yes")
