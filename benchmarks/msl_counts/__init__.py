"""Counts what the generated MSL does, and holds its dots against the shapes that others found slow on a Mac.

These are counts. Nothing here is a time, and no Mac has run this code.
"""
