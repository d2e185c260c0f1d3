"""``python -m skfairgraph``, and the ``skfairgraph`` command."""

import atexit
import gc

from . import _cli

# Importing torch and scikit-learn makes about a million objects that last to the end. At Python's
# 700 allocations between collections, searching them for cycles is a quarter of a short command.
_ALLOCATIONS_A_COLLECTION = 100_000


def main(argv: list[str] | None = None) -> None:
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    atexit.register(gc.freeze)  # or they would all be searched again on the way out
    _cli.main(argv)


if __name__ == "__main__":
    main()
