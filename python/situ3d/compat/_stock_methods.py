"""Whether a program has replaced the methods that a shortcut would skip."""


class StockMethods:
    """Some methods of a class, as they are when this is made."""

    def __init__(self, owner: type, *names: str) -> None:
        self._methods = [(name, getattr(owner, name)) for name in names]

    def serve(self, instance: object) -> bool:
        """False if a subclass, a patch of the class or the instance itself has another."""
        kind, own = type(instance), getattr(instance, "__dict__", ())
        for name, method in self._methods:
            if getattr(kind, name, None) is not method or name in own:
                return False
        return True
