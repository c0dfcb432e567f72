"""Quadrature, enumeration and samplers: arrays in, arrays out."""
