"""Aligning many pairs into one folder."""
