"""A scene that random requests have filled."""

from tests.fuzz.generator import Generator
from tests.table.scene import (
    Scene,
)


def busy_scene(seed):
    """After a long run of requests that build on each other while keys expire."""
    scene = Scene(seed % 2, "max-entries 12 rolling-window 3000")
    for index, request in enumerate(Generator(seed, repeatable=False).sequence(300)):
        scene.client(request)
        scene.rig.advance(7_000)
        scene.client.received.clear()
        if index % 25 == 0:
            yield scene
