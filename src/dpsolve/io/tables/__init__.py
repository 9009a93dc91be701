"""Tables of text. `table` splits them into cells, and `numerals` reads numbers from cells.

On those stand the two shapes that a table may have: `matrix`, a rectangle of numbers with labels at its edges, and
`columns`, any number of records under a header.
"""
