"""What a machine's reports say over time."""
