"""Where the optimal policy changes as one number varies: `search` is the way in."""
