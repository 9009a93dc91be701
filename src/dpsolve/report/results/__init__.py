"""The view of each result of a finite problem. `report/views.py` says what a view provides."""
