"""Statistics on plain arrays: significance, thresholds, ROC curves."""
