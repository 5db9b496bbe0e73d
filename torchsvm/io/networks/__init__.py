"""Networks, and lists of their nodes."""
