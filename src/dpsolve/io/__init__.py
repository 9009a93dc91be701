"""Reading files: YAML with positions, tables of text, and arrays."""
