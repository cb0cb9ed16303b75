"""What tabular algorithms learn besides Q, and how they plan in it."""
