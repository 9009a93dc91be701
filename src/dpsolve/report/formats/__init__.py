"""One writer for each format, which knows nothing of what it writes."""
