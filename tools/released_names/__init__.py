"""The Python names and signatures of each release, frozen, and a check that today's code still offers them.

A list has one name a line, such as `triton_forge.pins:Pins.tool(self, name)`. A parameter with a default ends in `=`.
The check needs the standard library alone, so that it can run wherever the packages are installed.
"""
