"""Making demonstrations, by script or at the keyboard."""
