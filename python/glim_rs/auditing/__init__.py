"""How far a model can be gamed, through which columns, and what to do about it."""

from glim_rs.auditing.calls import audit
from glim_rs.auditing.result import Audit

__all__ = ["Audit", "audit"]
