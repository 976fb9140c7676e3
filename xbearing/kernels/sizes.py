"""The lines that are measured of a family. Kernels are compiled for these numbers."""

HARMONICS = 5
# On each side of a harmonic.
SIDEBANDS = 2
