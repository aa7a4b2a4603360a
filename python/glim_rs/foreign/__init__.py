"""Users' own models as policies: imported exactly where that is possible, and else probed."""

from typing import TYPE_CHECKING, Any

from glim_rs.foreign.adoption import adopt, describe

if TYPE_CHECKING:
    from glim_rs.foreign.files import read_foreign

__all__ = ["adopt", "describe", "read_foreign"]


def __getattr__(name: str) -> Any:
    if name != "read_foreign":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    # Our own policies start without the readers of other libraries' files.
    from glim_rs.foreign.files import read_foreign

    return read_foreign
