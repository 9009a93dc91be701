"""Reads the answers that users bring: policies and values, to evaluate, grade or start from.

policy, values, gains   the three things that can be read
given                   tells a formula, a table of text and lists or mappings apart
entries                 one item per state, from lists and mappings
sheets                  the same from text: under a header (`listed`), in any shape, or pasted (`screens`)
naming, actions         states and actions as people write them
"""
