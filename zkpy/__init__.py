"""A ZooKeeper server in Python.

PYTEST_DONT_REWRITE keeps pytest from warning when this package was imported before its plugin was found.
"""

# Every command and every pytest run imports this file, so it imports nothing, not even typing.
TYPE_CHECKING = False

__all__ = ["Ensemble", "Server", "ServerError"]

if TYPE_CHECKING:
    from zkpy.testing.embedded import Ensemble, Server, ServerError
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'zkpy' has no attribute {name!r}")
        from zkpy.testing import embedded

        return getattr(embedded, name)

    def __dir__() -> list[str]:
        return sorted([*globals(), *__all__])
