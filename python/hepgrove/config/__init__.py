"""The study file: its schema, quantities and cuts."""
