"""Questions that build on solving: one module or package for each, with its result record.

A record is plain data, and can be pickled. What it computes lazily is a `functools.partial` of a module-level
function, or an instance of a module-level class, and never a closure.
"""
