"""Telling why exploring did not help, from what the plug-ins saw."""
