"""Specs and foreign formats to models."""
