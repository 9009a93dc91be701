"""Problem files to typed specs: YAML with positions, the expression language and tables."""
