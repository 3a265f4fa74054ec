"""Sweeps `venturi bench` over a cluster, and draws the results on one page."""
