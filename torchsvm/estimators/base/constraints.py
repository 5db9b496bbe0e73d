"""What `_parameter_constraints` are written in. They are private to scikit-learn, so import them from here."""

from sklearn.utils._param_validation import Hidden, Interval, StrOptions

__all__ = ["Hidden", "Interval", "StrOptions"]
