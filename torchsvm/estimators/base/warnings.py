"""The warnings that a caller may want to tell from others."""


class UnusualSampleWarning(UserWarning):
    """Some samples are unlike any that the model was trained on."""
