"""Samples from Pythia 8 and Delphes."""
