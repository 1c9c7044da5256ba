"""A small study on events that ship with the package."""
