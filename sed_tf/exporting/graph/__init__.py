"""The engine again as TensorFlow ops, from which every export is made.

It shares its constants with the NumPy engine, and each export is checked against that.
"""
