"""Tables, graph files and the model file.

Some words have a fixed meaning here:

recipe
    The ``ColumnEncoder``, since "encoder" elsewhere in the package is a neural network.
first table
    The one that the recipe was fitted on. A later one is read as the recipe says, and ``is_new``.
stated
    What the user passed as an argument, as opposed to what is inferred or remembered.
style
    A column's decimal mark, or its order of day, month and year.
"""
