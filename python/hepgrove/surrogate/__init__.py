"""A fast stand-in for simulation: is this point of a model allowed, or excluded?"""
