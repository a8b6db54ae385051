"""The real filesystem, under a process that dies before a given change."""

from itertools import count

from zkpy.storage.osdisk import OsDisk

_CHANGES = {"make_folder", "open", "rename", "exchange", "remove", "sync_folder"}
_CHANGES |= {"write", "sync", "allocate", "truncate"}


class Death(BaseException):
    pass


class _Mortal:
    def __init__(self, target, lives):
        self._target, self._lives = target, lives

    def __getattr__(self, name):
        method = getattr(self._target, name)

        def call(*arguments):
            if next(self._lives) <= 0:
                raise Death
            result = method(*arguments)
            return _Mortal(result, self._lives) if name == "open" else result

        return call if name in _CHANGES else method


def deaths(prepare, act):
    """Yields what `prepare(number)` made, after `act(made, disk)` has died one step later each time."""
    for steps in count():
        made = prepare(steps)
        try:
            act(made, _Mortal(OsDisk(), count(steps, -1)))
        except Death:
            yield made
        else:
            assert steps > 20
            return
