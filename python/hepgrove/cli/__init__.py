"""The hepgrove command."""
