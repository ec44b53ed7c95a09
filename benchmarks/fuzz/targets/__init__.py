"""The targets, each in the module of its name."""

from importlib import import_module

from benchmarks.fuzz.targets.base import Target

NAMES = ("wire", "spans", "feedback", "containers", "exports", "chats", "votes", "scenarios", "proxy")


def load(name: str) -> type[Target]:
    target: type[Target] = getattr(import_module(f"{__name__}.{name}"), name.title())
    return target
