"""What an editor shows and offers, as plain data."""
