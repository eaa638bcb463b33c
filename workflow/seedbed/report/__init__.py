"""Figures, tables and the HTML page. It computes no statistics."""
