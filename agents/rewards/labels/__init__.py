"""Buying a few rewards as labels, and learning the rest from them."""
