"""What makes a pass adequate."""
