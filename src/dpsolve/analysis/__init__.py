"""Questions built on solving."""
