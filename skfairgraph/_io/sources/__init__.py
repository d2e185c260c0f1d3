"""From files and other libraries' objects to cells, whatever they are meant to hold."""
