"""Show me the Way (Hussenot, Dadashi, Geist and Pietquin, AAMAS 2021)."""
