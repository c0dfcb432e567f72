"""Plots, tables, exports, the report and the live page."""
