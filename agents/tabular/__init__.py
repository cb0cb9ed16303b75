"""Tabular agents. Each algorithm is one file with an `act` kernel and an `update` kernel."""
