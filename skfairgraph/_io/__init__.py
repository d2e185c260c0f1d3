"""Tables, graph files and the model file."""
