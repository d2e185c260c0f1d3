"""Users' tables, as they really save them: from files to cells, and from cells to values."""
