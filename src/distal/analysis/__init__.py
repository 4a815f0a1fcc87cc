"""Equations or arrays in, numbers and tables out."""

from distal.analysis.prediction import chance_level, prediction_error

__all__ = ["chance_level", "prediction_error"]
