"""Users' own models as policies: imported exactly where that is possible, and else probed."""

from glim_rs.foreign.adoption import adopt, describe
from glim_rs.foreign.files import read_foreign

__all__ = ["adopt", "describe", "read_foreign"]
