"""What file formats do to names and text, and how both survive."""
