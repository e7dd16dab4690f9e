"""What `install` reads, chooses and applies."""
