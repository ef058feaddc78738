"""What has been delivered, in which order, and which of its records are current."""
