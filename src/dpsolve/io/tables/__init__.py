"""Tables in files of their own: small ones of text, long ones by column, and NumPy's."""
