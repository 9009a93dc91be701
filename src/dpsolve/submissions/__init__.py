"""Reads the answers that users bring: policies and values, to evaluate, grade or start from.

policy, values, gains, initial   the things that can be read
roster                           the list of a class, with each student's variant and files
given                            opens a formula, a file, or lists and mappings
reading                          tries each way of reading that, and takes the one that explains it best
data                             one item per state from lists and mappings
markup, sections, cells          from text to rows of cells
listed, sheets, statements       one item per state from those: under a header, by position, or as `V(0,1) = ...`
naming, actions                  states and actions as people write them
"""
