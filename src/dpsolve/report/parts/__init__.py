"""The tables and cells from which the pages of finite problems are made."""
