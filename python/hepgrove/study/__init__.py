"""The stages of a study, and its output folder."""
