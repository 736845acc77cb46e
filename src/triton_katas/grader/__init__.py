"""Judges a solution: cases in, findings out."""
