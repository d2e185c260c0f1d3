"""FairEST (Revisiting the Role of Homophily in Fair Graph Representation Learning)."""
