"""From a folder of results to tables, figures and one HTML page."""
