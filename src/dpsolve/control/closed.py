from dpsolve.control.closed_loop import closed_loop as under_law

__all__ = ["under_law"]
