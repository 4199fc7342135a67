"""Things to cache, and to wrap them in, that several tests need."""

import functools


class Opaque:
    def __init__(self, name):
        self.name = name

    def greet(self):
        return self.name

    __call__ = greet


def echo(value=None):
    return value


def suffixed(function, suffix):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return (function(*args, **kwargs) or "") + getattr(suffix, "name", suffix)

    return wrapper
