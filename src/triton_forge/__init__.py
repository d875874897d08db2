"""Builds Triton from pins: pins -> store -> origin -> finish -> package -> audit -> smoke."""
