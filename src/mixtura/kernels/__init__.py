"""Compiled inner loops. Each is serial, releases the GIL and works on one block of rows."""
