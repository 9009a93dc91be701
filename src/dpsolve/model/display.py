"""Lets records show as tables in a notebook without depending on the views."""

from importlib import import_module


class Displayed:
    def _repr_html_(self) -> str:
        return import_module("dpsolve.views").for_notebook(self)
