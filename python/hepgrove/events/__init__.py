"""Reading Delphes files, kernels on awkward arrays, and the base of all processors."""
