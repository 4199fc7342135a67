"""Views that go on showing a collection as it was at one instant, while commands change it.

Making one copies nothing. The collection tells its views before each change, and they keep only
what that change would destroy.
"""


class Frozen:
    def release(self) -> None:
        """Stop hearing of changes. Until then every write pays for the view."""
        raise NotImplementedError

    def forget_some(self) -> bool:
        """After `release`, free a little of what was kept. False if nothing was left."""
        return False
