"""A search at every point of a mass plane."""
