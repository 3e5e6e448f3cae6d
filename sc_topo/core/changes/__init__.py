"""What differs between two groups of contact maps."""
