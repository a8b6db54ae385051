"""A base for records in the modules that mypyc may compile, as it drops the keywords of a class statement."""

from msgspec import Struct


class Untracked(Struct, gc=False):
    """The garbage collector never sees it, so it must be part of no cycle."""
