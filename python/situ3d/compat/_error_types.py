"""What a bad argument to a drop-in raises.

For one mistake, an upstream raises whatever its Python check, its assertion, its C++ check or a
PyTorch operation happens to. Programs catch that, so one error here is all of them.

The classes are written out, and take just a message, because pickle finds a class by its name and
DataLoader and DataParallel build a second error from the class of the first.
"""


class ArgumentError(ValueError, TypeError, RuntimeError, AssertionError):
    pass


class ArgumentAttributeError(ArgumentError, AttributeError):
    pass


class ArgumentIndexError(ArgumentError, IndexError):
    pass


class ArgumentNotImplementedError(ArgumentError, NotImplementedError):
    """PyTorch raises NotImplementedError for a dtype that an operation lacks."""


class ArgumentOverflowError(ArgumentError, OverflowError):
    pass


# The class that stands in for each error, and is one too. Any other error, such as PyTorch's for
# running out of memory, is never an argument's fault.
STAND_INS: dict[type[Exception], type[ArgumentError]] = {
    ValueError: ArgumentError,
    TypeError: ArgumentError,
    RuntimeError: ArgumentError,
    AssertionError: ArgumentError,
    AttributeError: ArgumentAttributeError,
    IndexError: ArgumentIndexError,
    NotImplementedError: ArgumentNotImplementedError,
    OverflowError: ArgumentOverflowError,
}
# An error may pass through several drop-ins, and each gives it its own names.
STAND_INS |= {stand_in: stand_in for stand_in in STAND_INS.values()}
