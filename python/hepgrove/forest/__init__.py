"""The one tree form, with one module per outside format."""
