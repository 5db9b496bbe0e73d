"""The model files of LIBSVM and LS-GKM."""
