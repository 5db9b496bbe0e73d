"""Users' formats, to and from plain data."""
